"""Reads the stack traces of Python, Node.js, Java, .NET, Go, Ruby and PHP.

Python prints its innermost frame last, and the others print it first. A frame's description is part
of a group's id, so it leaves out what a new build changes: line numbers, the deployment's
directory, and the numbers that a compiler gives to closures.
"""

import re

MAX_TRACE, MAX_LINE, MAX_FRAME = 16_000, 2000, 200
CUT = "…"

_INDENT = r"^[^\S\n]*+"
_PYTHON_HEADER = "Traceback (most recent call last):"
_PYTHON_FRAME = re.compile(
    r'^[ \t\xa0|]*+File "(?P<path>[^"\n]++)", line \d++(?:, in (?P<function>\S++))?', re.MULTILINE
)
_OTHER_FRAMES = [
    re.compile(frame, re.MULTILINE)
    for frame in (
        # Node.js: at total (/var/task/pricing.js:12:5)
        rf"{_INDENT}at (?:async )?(?:(?P<function>[^(\n]{{1,300}}) \()?"
        r"(?P<path>(?=[^\n ]{0,300}[A-Za-z])[^(\n]{1,500}?):\d++:\d++\)?(?: \{)?$",
        # Java: at shop.Pricing.total(Pricing.java:12). Lambda leaves out the "at".
        rf"{_INDENT}(?:at )?(?:[\w.@-]*+/){{0,2}}(?P<function>[\w$<>.-]++)"
        r"\((?:[\w$]++\.(?:java|kt|scala|groovy|clj)(?::\d++)?|Native Method|Unknown Source)\)",
        # .NET: at Shop.Pricing.Total(Order order) in /src/Pricing.cs:line 12
        rf"{_INDENT}at (?P<function>\w++\.[^\s(]++)\([^()\n]*+\)(?: in .*+|\+\S++)?$",
        # Go: the function is on one line, and its file is on the next.
        r"^(?P<function>\S[^\n]{0,500}+)\n\t(?P<path>\S{1,500}\.go):\d++",
        # Ruby: /var/task/pricing.rb:12:in 'total'
        rf"{_INDENT}(?:from )?(?P<path>[^\s:]++):\d++:in [`'](?P<function>[^'\n]++)'",
        # PHP: a line gives a place, and the next line names the function that the place is in.
        r"(?:^#\d++ | in )(?P<path>\S{1,500}\.php)(?:\(\d++\): .*+|:\d++(?=\nStack trace:))"
        r"(?=(?:\nStack trace:)?\n#\d++ (?:\S++|\[internal function\]:) (?P<function>[^(\n]++)|)",
    )
]
_AROUND_HEADLINE = re.compile(
    r'^(?:Exception in thread "[^"]*+"|Unhandled exception\.|\[ERROR\]|(?:PHP )?Fatal error:'
    r"(?: Uncaught)?) | \[signal SIG.*+| goroutine \d++ \[.*+| Stack trace:$"
)
_CAUSED_BY = re.compile(rf"{_INDENT}(?:Caused by|\[cause\]): (.*+)", re.MULTILINE)
_PYTHON_CHAIN = re.compile("The above exception was the direct|During handling of the above")
_RUBY_HEADLINE = re.compile(r": (?P<message>.*) \((?P<type>[\w:]+)\)")

# SAM and zip deployments put dependencies beside the application's code, so only a name tells
# them apart. These are the common ones that raise errors or wrap a handler.
_PYTHON_PACKAGES = """
    aiobotocore aiohttp anthropic anyio asyncpg attr aws_lambda_powertools aws_xray_sdk awslambdaric
    backoff boto3 botocore bson celery certifi cryptography datadog_lambda dateutil ddtrace django
    elasticsearch fastapi fastjsonschema flask google grpc httpcore httpx idna jinja2 jmespath
    jsonschema jwt kafka kombu lxml mangum marshmallow mysql MySQLdb newrelic numpy openai openpyxl
    opensearchpy opentelemetry pandas paramiko pg8000 PIL psycopg psycopg2 pyarrow pydantic
    pydantic_core pymongo pymysql pynamodb pytz redis requests s3transfer sentry_sdk simplejson six
    slack_sdk snowflake sqlalchemy starlette stripe tenacity twilio urllib3 werkzeug wrapt yaml
"""
_GO_PACKAGES = """
    bufio bytes context crypto database/sql encoding fmt io log math net os reflect regexp runtime
    slices sort strconv strings sync syscall text time internal/runtime github.com/aws
"""
_LIBRARY_PATH = re.compile(
    r"(?:^|/)(?:site-packages|dist-packages|node_modules|gems|_?vendor|pkg/mod|lib/python[\d.]+)/"
    r"|^(?:/var/(?:runtime|lang)/|/usr/(?:local/)?(?:lib|go)\b|/opt/(?:ruby|bref)/|node:|<)"
    r"|^internal/.*\.js$|@v\d|/go/[\d.]+/\w+/src/"
    rf"|^(?:/var/task|/opt/python)/(?:{'|'.join(_PYTHON_PACKAGES.split())})(?:/.*|(?<=six))\.py$"
    rf"|^(?:{'|'.join(_GO_PACKAGES.split())})/.*\.go$"
)
_LIBRARY_CLASS = re.compile(
    r"(?:javax?|jakarta|jdk|sun|kotlinx?|scala|groovy|clojure|lambdainternal|software\.amazon|feign"
    r"|okhttp3|okio|retrofit2|reactor|redis\.clients|oracle"
    r"|com\.(?:sun|amazonaws|google|fasterxml|mysql|mongodb|zaxxer|microsoft|stripe)"
    r"|org\.(?:apache|springframework|hibernate|postgresql|mariadb|eclipse|jboss|jooq|json|bson)"
    r"|io\.(?:netty|micronaut|quarkus|grpc|vertx|awspring|opentelemetry|lettuce)"
    r"|System|Microsoft|Amazon|AWS|MassTransit|GreenPipes|NServiceBus|Newtonsoft|Npgsql|MySql"
    r"|MySqlConnector|MongoDB|StackExchange|Dapper|Polly|MediatR|AutoMapper|FluentValidation"
    r"|Autofac|Castle|RestSharp|Refit|Stripe)\."
    r"|.*(?:\$Proxy\d|CGLIB\$\$|\$\$Lambda)"
)
_DEPLOYMENT_ROOT = re.compile(
    r"^(?:/var/task|/opt/python|/opt/nodejs|/var/www(?:/html)?|(?:/usr/src|/srv|/opt)?/app"
    r"|/(?:home|Users)/[^/]+)(?=/)"
)
_DEPLOYMENT_DIRECTORY = re.compile(r"\d.*\d|^tmp|^(?:current|\.*|\w:)$")
_BUNDLE_HASH = re.compile(r"[.-](?=[A-Za-z]*\d)[A-Za-z\d]{6,}(?=\.[cm]?js$)")
_GENERATED = re.compile(
    r"^(?:new |(?:Object|Runtime|Module|module|exports)\.)+| \[as .*|\.?<anonymous>"  # Node.js
    r"|lambda\$|\$\d+"  # Java
    r"|<>c\w*\.|<(?=[\w<]+>+[a-z]__|[\w<]+>+d\b)|>[a-z]__.*|`\d+|\[[\w,.]*\]"  # .NET
    r"|\.(?:func|gowrap)\d[\d.]*"  # Go
    r"|^(?:(?:block|rescue|ensure) (?:\(\d+ levels\) )?in )+"  # Ruby
)


def as_text(value: object) -> str:
    """Turns a field that holds a trace into text of at most about MAX_TRACE characters."""
    if isinstance(value, list):
        value = "\n".join(filter(None, map(_entry_as_text, value)))
    if not isinstance(value, str):
        return ""
    text = _with_plain_newlines(value)
    if len(text) > MAX_TRACE:  # One huge message must not crowd out the frames.
        text = "\n".join(line[:MAX_LINE] for line in text.split("\n"))
    if len(text) <= MAX_TRACE:
        return text
    if _PYTHON_FRAME.search(text):
        return f"{CUT}\n" + text[-MAX_TRACE:].partition("\n")[2]
    root_cause = text.rfind("\nCaused by: ")
    if root_cause < MAX_TRACE // 2:
        return _first_lines(text, MAX_TRACE)
    return _first_lines(text, MAX_TRACE // 2) + _first_lines(text[root_cause:], MAX_TRACE // 2)


def split(text: str) -> tuple[str, str]:
    """Returns the error's headline and its trace, or `(text, "")` if the text has no trace."""
    lines = _with_plain_newlines(text)
    if frames := list(_PYTHON_FRAME.finditer(lines)):
        before = lines[: frames[0].start()].partition(_PYTHON_HEADER)[0]
        headline = _python_error(lines[frames[-1].end() :]) or before.strip() or _PYTHON_HEADER
    elif frames := [found for each in _OTHER_FRAMES if (found := each.search(lines))]:
        first = min(frames, key=re.Match.start)
        headline = lines[: first.start()]
        if not headline and (ruby := _RUBY_HEADLINE.match(lines, first.end(), MAX_LINE)):
            headline = f"{ruby['type']}: {ruby['message']}"
    else:
        return text, ""
    return _AROUND_HEADLINE.sub("", " ".join(headline.split())), as_text(text)


def root_cause(trace: str) -> str:
    """The headline of the error that began a chain of errors, or "" if there is no chain."""
    first, *others = _PYTHON_CHAIN.split(trace, maxsplit=1)
    if others:
        return split(first)[0] if _PYTHON_FRAME.search(first) else ""
    return "".join(_CAUSED_BY.findall(trace)[-1:]).strip()


def innermost_frame(trace: str) -> str:
    """Describes the innermost frame of the application's own code, or returns "" if none is."""
    for frame in _innermost_first(as_text(trace)):
        path = (frame.groupdict().get("path") or "").replace("\\", "/").removeprefix("file://")
        function = frame["function"] or ""
        if not (_LIBRARY_PATH.search(path) if path else _LIBRARY_CLASS.match(function)):
            parts = _short_path(path), _short_function(function, path)
            return " in ".join(filter(None, parts))[:MAX_FRAME]
    return ""


def _entry_as_text(entry: object) -> str:
    match entry:
        case str():
            return entry.rstrip("\n")
        case {"path": str(path), "line": int(line), "label": str(function)}:
            return f"{function}\n\t{path}:{line}"
        case [str(path), int(line), str(function), *rest]:
            code = f"\n    {rest[0]}" if rest and isinstance(rest[0], str) else ""
            return f'  File "{path}", line {line}, in {function}{code}'
    return ""


def _with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _first_lines(text: str, length: int) -> str:
    return text if len(text) <= length else text[:length].rpartition("\n")[0] + f"\n{CUT}"


def _python_error(after_last_frame: str) -> str:
    """The frame's source code is indented, and the error that follows it is not."""
    found = re.search(r"\n(?: *+\| )?([^\s|].*+(?:\n(?! *+[+|]).*+)*+)", after_last_frame)
    return found[1] if found else ""


def _innermost_first(trace: str) -> list[re.Match[str]]:
    if frames := list(_PYTHON_FRAME.finditer(trace)):
        return frames[::-1]
    # Java prints the error that began it all last, under "Caused by".
    for section in reversed(trace.split("\nCaused by: ")):
        found = [frame for each in _OTHER_FRAMES for frame in each.finditer(section)]
        frames += sorted(found, key=re.Match.start)
    return frames


def _short_path(path: str) -> str:
    """The file's name, after its directory unless that one belongs to the deployment."""
    *_, directory, name = ("/" + _DEPLOYMENT_ROOT.sub("", path)).split("/")
    name = _BUNDLE_HASH.sub("", name)
    return name if _DEPLOYMENT_DIRECTORY.search(directory) else f"{directory}/{name}"


def _short_function(function: str, path: str) -> str:
    function = function[:MAX_LINE]
    if path.endswith(".go"):  # Go adds the package's path before it, and the arguments after it.
        function = re.sub(r"\([^()]*\)$", "", function).rpartition("/")[2]
    return _GENERATED.sub("", function)

"""The pattern that groups a dead letter's cause: its failure signature, with two corrections.

`pattern_of` hides ids, numbers and quoted words. This module also hides hosts, people, paths,
quoted values and database rows. And it adds back the names and codes that tell one failure from
another, such as a constraint or a SQLSTATE, if `pattern_of` hid them.

A cause that needs neither correction keeps its failure signature, and so joins its stored group.
A doubtful part is left as it is, because a group that mixes two failures is worse than two groups.
"""

import re

from sluice.signatures import pattern_of

READ_LENGTH = 2000
# A long cause may be cut at any point, so its later names must not decide its group.
MAX_NAMES = 4
HIDDEN = "\0"


def _any_of(words: str) -> str:
    return rf"\b(?i:{'|'.join(words.split())})\b"


_OPEN, _CLOSE = r"""\\?["'`]""", r"""\\?["'`](?!\w)"""
_QUOTED = r"""(?:'(?:[^']|'(?=\w)){0,300}+'|"[^"]{0,300}+")"""
_IS = r"""["']?(?: ?[:=] ?| )"""  # What stands between a label and its value.
# One digit can be part of a name (`line2`, `s3_key`). More digits make it an id (`order_17`).
_IDENTIFIER = r"(?:[^\W\d]|[$.-])++(?:(?<![_.-])\d(?:[^\W\d]|\.)*+)?"
_SPACED_IDENTIFIER = rf"{_IDENTIFIER}(?: [^\W\d]++){{0,4}}"
_WORD_END = r"(?![\w@(/-]|\.\w|:[a-z/])"

_CODE_NOUN = _any_of("""
    attribute field key column property argument parameter variable method function class type
    table relation view index collection schema sequence operation action reading setting bean
""")
_PERSON = _any_of("""
    user user_?name login customer client tenant member employee owner author recipient sender
    patient student guest person contact account (?:first|last|full|user|customer)[_\\s]?name
""")
_FAILURE_WORD = _any_of(r"""
    not no cannot \w+n't unable failed failure error exception invalid missing denied refused
    rejected declined expired exceeded required unknown unexpected unavailable unauthorized
    forbidden insufficient already too must timed timeout reset closed locked bad out\sof
""")
# These follow "user" or "host" in ordinary sentences, so they are not taken for a name.
_COMMON_WORD = _any_of(r"""
    an? the this that any to for from by with without in on at of or and as if but because after
    is are was were has have had does did do can could may should would needs? exists? lacks
    found down up gone busy full empty null none nil undefined true false active inactive disabled
    id ids name names e?mail phone address password token key secret credentials? role group type
    account profile record data input details info status state settings? preferences? config
    agent pool list table object request response service server gateway api database db cache
    queue broker host proxy port header endpoint upstream backend remote peer socket storage
    limit quota balance credit card wallet cart order invoice plan tier level region country age
    avatar image photo file code number date time scope access auth login lookup update delete
    create sync import export search check query mismatch conflict unreachable side error
    redis postgres(?:ql)? mysql mongo(?:db)? kafka rabbitmq elasticsearch smtp ldap
    [a-z]{3,}(?:tion|sion|ment|ity|ness)s? [a-z]{4,}(?:ing|ed)
""")
_MESSAGE_WORD = rf"(?:{_FAILURE_WORD}|\b(?:is|are|was|has)\b)"
_QUOTED_VALUE = rf"""(?![^"']|.[^"']{{0,300}}?{_MESSAGE_WORD}){_QUOTED}"""
# Stands before a label such as "user". The word after the label is not a name in "User offline" or
# in "User bio is missing", but it is one in "No access for user ann".
_BEFORE_LABEL = (
    r"\b(?:(?i:for|to|by|of|from|such|unknown|find|reach|notify|invite|charge|authenticate) "
    r"|(?!\w++ \w++(?:$|[.,:;!](?!\w)| must| is (?:missing|required|invalid))))"
)
_UNCOMMON = rf"(?!(?:{_COMMON_WORD}|{_FAILURE_WORD})(?![.-]\w))"
_LOWER_NAME = rf"{_UNCOMMON}[a-z][\w-]*+(?:\.[\w-]++)*+{_WORD_END}"
_CAPITALISED = rf"{_UNCOMMON}(?:O')?[A-ZÀ-ÞĀ-ɏА-Я][^\W\dA-Z_]++(?:-?[A-Z][^\W\dA-Z_]++)?{_WORD_END}"
_SURNAME = rf" (?:(?:van|von|de|der|da|la|[A-Z]\.) ){{0,2}}{_CAPITALISED}"
_FULL_NAME = rf"{_CAPITALISED}(?:{_SURNAME}){{0,3}}"
_HOST = r"\w[\w-]*+(?:\.[\w-]++)*+(?!@|:/)"
_DOMAIN = (
    r"(?:[a-z\d-]++\.){1,9}(?:com|net|org|edu|gov|io|cloud|internal|local|localdomain|lan|corp|svc"
    rf"|example|test|invalid|uk|de|fr|nl|eu|jp|cn|hk|ru|br|au|ca|ch|se|es|us|co|ai|dev)"
    rf"{_WORD_END}"
)
# This looks like a path, or like a host and a port.
_PLACE_IN_CODE = r'"?[\w/\\.-]{1,300}\.(?:py|[cm]?js|ts|go|java|kt|rb|cs|php|rs)(?::|", line )\d'
_ROOT = r"(?:~?/|\.\.?/|[A-Za-z]:[\\/]|\\\\)"
_SEGMENTS = r"[\w~%+=$/\\-]++(?:\.++[\w~%+=$/\\-]++)*+"
_EXTENSION = _any_of("""
    csv tsv jsonl? xml ya?ml txt pdf docx? xlsx? pptx? html? png jpe?g gif webp svg tiff? heic
    mp[34] mov wav zip gz tar parquet avro dat tmp
""")

# In each rule below, the one capturing group is the part that the rule is about.

# A row can hold any text, even quotes and brackets, so rows are hidden before anything is read.
_ROWS = [
    r"(?:Failing row contains|duplicate key value is|dup key:|\[parameters:(?= [(\[{])) (.*)",
    r"\bLINE \d+: (.{1,200}?) \^",
    r"\)=\((.*?)(?=\) (?:already exists|is not present|is still referenced|conflicts)|$)",
    r"Duplicate entry (.*?)(?= for key |$)",
    # Many drivers put the statement first, so what follows its values is the cause.
    rf"(?:\bVALUES|\) values) ?(\((?:{_QUOTED}|\), ?\(|[^()]|\([^()]*+\))*+)",
    r"to use near (.*?)(?= at line \d|$)",
    r"\binput_value=(.*?)(?=, input_type=|$)",
]
_NAMES = [
    # Python's KeyError says only which key is missing. Lambda may leave out the type.
    rf"(?:^|\bKeyError[:(] ?)({_OPEN}{_SPACED_IDENTIFIER}{_OPEN})(?=\)|$)",
    rf"{_any_of('constraint module package')}(?: named)?:? ({_OPEN}[\w@$./-]++{_CLOSE})",
    rf"(?:{_CODE_NOUN}(?: named?)?|\b(?:import|object) name){_IS}"
    rf"(?!{_OPEN}[\w.-]+\.{_EXTENSION})({_OPEN}{_SPACED_IDENTIFIER}{_CLOSE})",
    rf"{_any_of('column table constraint')} (?=[A-Za-z_.]++\d)({_IDENTIFIER})(?![\w/@])",
    r"\bindex: (\S+)(?= dup key)",
    rf"(?<!\w)({_OPEN}{_IDENTIFIER}{_CLOSE})"
    r"(?= (?:object\b|is (?:a )?required|is not (?:defined|allowed$)|is null|must\b|field\b))",
    # Types and operations with a digit in them, such as psycopg2.errors.UniqueViolation.
    r"(?<![\w.$/-])(?=[A-Za-z.]++\d)(?=[\w.]+(?:Error|Exception)\b|\w+\.(?:errors|exceptions)\.)"
    r"(\w++(?:\.\w++)*+)",
    r"\bcalling the (\w+) operation",
]
_CODES = [
    r"((?i:\bsql_? ?state|\bpgcode)\W{1,4}[\dA-Z]{5})\b",
    r"((?i:\berrno|\bwinerror|\berror[_ ]?(?:code|number)|\bsql error|\bexit (?:code|status)"
    r"|\bexited with code)\W{1,4}[A-Z]{0,3}\d{1,5})\b(?![.-]\w)",
    r"""(?<=[({,"'])( ?code["']?[:=] ?["']?[\dA-Z]{3,6})\b(?![.-]\w)""",
    r"\b((?:ORA|PLS|TNS)-\d{5}|E11000|0x8[\dA-Fa-f]{7}|(?:Error|ERROR) \d{4}(?= \(|:))\b",
    r"(\(\d{4})(?=, ['\"])",  # MySQL's drivers for Python
    r"(?:(?<=Exception: )|(?<=\): ))(\d\d[\dA-Z]\d\d):",  # Npgsql
    r"(?i:\b(?:returned|responded|response|replied|got|received)(?: with| an?)?:? |occurred \()"
    r"([45]\d\d)(?![\w-]|\.\d| (?!from|for|error|response|status|when|on\b)[a-z])",
]
# The rules for values must not touch these parts.
_LEFT_ALONE = [
    r"(\b\w++://\S+|(?<!\S)(?!['\"]\w+ )[^\s@]++@\S+)",  # `pattern_of` hides URLs and addresses.
    r"\b((?:GET|POST|PUT|PATCH|DELETE|HEAD) /\S*)",  # A route names an operation.
    r"(?<!\S)(/\S++)(?= must )",  # A JSON pointer names a field.
    r"""(?i:\b(?:parameter|secret|route)(?:NotFound)?):? ["']?(/\S++)""",  # Not a file.
    r"(?<![\w.])([\w.]++)(?= (?:is (?:not a function|not defined|undefined|required)|must)\b)",
    rf"(?<![\w/\\.-])({_PLACE_IN_CODE})",
]
_HOSTS = [
    r"(?:ENOTFOUND|EAI_AGAIN|UnknownHostException:|dial tcp: lookup|getaddrinfo for"
    rf"|resolve host:?(?= )(?! ?name)|[Uu]nknown host:?|(?i:host(?:name)?)=) ?({_HOST})",
    rf"(?:{_BEFORE_LABEL}(?i:host(?: ?name)?){_IS}|\bserver (?:at|on) )"
    rf"({_QUOTED_VALUE}|{_LOWER_NAME})",
    rf"\bto resolve ({_QUOTED})(?= \(\[Errno)",
    rf"(?i:\bconnect(?:ing|ion)? to|\b(?:not|to) reach|\btalking to) ({_LOWER_NAME})"
    r"(?! (?:server|service))",
    rf"(?i:\b(?:server|upstream|node|broker)) ({_LOWER_NAME})(?= (?:is )?(?:down|unreachable))",
    rf"\b(?:to|at|from|tcp|E[A-Z]+) (?!{_PLACE_IN_CODE})({_HOST}):\d{{2,5}}\b",
    r"(?<![\w.-])((?!(?i:port|status|code|error|line|size|limit|timeout):)[a-z][\w.-]*+)"
    r"(?=:(?:80|443|1433|1521|3306|5432|5672|6379|8080|8443|9092|9200|11211|27017)\b)",
    rf"(?<![\w.-])({_DOMAIN}|[a-z][a-z\d]*+(?:[.-][a-z\d]++)++(?=:\d{{4,5}}\b))",
]
_PEOPLE = [
    rf"{_BEFORE_LABEL}{_PERSON}(?: named| called| not found:| does not exist:)?{_IS}"
    rf"({_QUOTED_VALUE}|{_FULL_NAME})",
    rf"{_BEFORE_LABEL}(?i:(?:user(?:_?name)?|login|customer|tenant)(?: not found:)?){_IS}"
    rf"({_LOWER_NAME})"
    r"(?=$|[^\w ]| \W| (?:is|was|has|does|did|can|cannot|could|not|already|lacks|from|by|on|in|to"
    r"|at|for|with|may|must|\w+n't)\b)",
    rf"(?:{_PERSON}(?:=| named )|\bpassword for |\bdenied for (?=\S+$))({_LOWER_NAME})",
    r":user/([\w.+=/-]++)(?!@)",
    rf"\bnamed ({_FULL_NAME})",
    # Two capitalised words may also name a field or a step, so the subject must be a person's.
    rf"{_any_of('mailbox e?mail address account order invoice payment booking')}(?: \w++){{0,2}}"
    rf" for ({_CAPITALISED}(?:{_SURNAME}){{1,2}})(?! [A-Z])",
]
_PATHS = [
    rf"""(?<!\w)["']({_ROOT}[^"']{{1,300}}+)(?=["'])""",
    rf"""(?<!\w)(?={_QUOTED_VALUE})["'](\w[^"':]{{0,300}}\.{_EXTENSION})(?=["'])""",
    r"(?:NoSuchFile|FileNotFound)Exception: ([\w.-]++/[^\s:]++)",
    r"""(?i:directory|file not found|no such file): ["']([^"']{1,300}+)""",
    rf"(?<![\w/\\.<*)\]-])({_ROOT}{_SEGMENTS}(?:\?\S++)?"
    rf"(?:(?: (?!{_COMMON_WORD})[\w/\\()-]++){{1,3}}\.{_EXTENSION})?)",
    r"(?<![\w/\\.~%+=$-])(?![a-z_.]{1,80}\.zip\b)"  # `address.zip` is a field.
    rf"([\w/\\.~%+=$-]{{1,300}}\.{_EXTENSION})(?![(/]|\.\w)",
    rf"(?<=arn:aws:s3:::)({_SEGMENTS})",
]
# A quoted phrase may be a message, a step or a state. Only the words around it make it a value.
_QUOTED_VALUES = [
    r"(?:\b(?:input string|time data|parsing|base \d+|to float)|syntax for (?:type )?[a-z ]{1,30}"
    rf"|for enum \w+):? ({_QUOTED})",
    rf"(?<!\w)({_QUOTED})(?= (?:is not (?:a valid|in list|one of)|could not be parsed))",
    rf"(?:{_any_of('value string product item city company')}:?|\bname(?= .[\w-]++ ))"
    rf" ({_QUOTED_VALUE})",
]

_ROW = re.compile("|".join(_ROWS))
_KEPT = [*_CODES, *_NAMES]
# The leftmost match wins, and then the rule that comes first here. Compiling this takes a tenth of
# a second, which a round with no letters should not pay. `re` keeps it after its first use.
_PART = "|".join([*_KEPT, *_LEFT_ALONE, *_HOSTS, *_PEOPLE, *_PATHS, *_QUOTED_VALUES])


def cause_pattern(cause: str) -> str:
    """Two causes are the same failure if their patterns are equal."""
    names: list[str] = []

    def keep_or_hide(found: re.Match[str]) -> str:
        rule = found.lastindex or 0
        if rule <= len(_KEPT):
            names.append(found[rule].strip())
        return found[0] if rule <= len(_KEPT) + len(_LEFT_ALONE) else _hidden(found)

    pattern = pattern_of(re.sub(_PART, keep_or_hide, without_rows(cause)))
    lost = [name for name in dict.fromkeys(names) if name not in pattern]
    return "\n".join([pattern, *lost[:MAX_NAMES]])


def without_rows(cause: str) -> str:
    """The start of the cause on one line, with a placeholder for each database row."""
    return _ROW.sub(_hidden, " ".join(cause[:READ_LENGTH].split()))


def _hidden(found: re.Match[str]) -> str:
    """The matched text, with a placeholder for its capturing group."""
    start, end = found.span(found.lastindex or 0)
    return found.string[found.start() : start] + HIDDEN + found.string[end : found.end()]

import pytest

from sluice.inspector.traces import MAX_FRAME, MAX_TRACE, as_text, innermost_frame, split

PYTHON = """Traceback (most recent call last):
  File "/var/task/app.py", line 9, in handler
    return total(event)
  File "/var/task/orders/pricing.py", line 31, in total
    rate = requests.get(url).json()["currency"]
           ^^^^^^^^^^^^^^^^^
  File "/var/task/requests/api.py", line 73, in get
    return request("get", url)
  File "/var/lang/lib/python3.12/json/decoder.py", line 3, in decode
    raise error
KeyError: 'currency'
"""
NODE = """TypeError: order.total is not a function
    at parse (/var/task/node_modules/zod/index.js:4:11)
    at Array.map (<anonymous>)
    at process.processTicksAndRejections (node:internal/process/task_queues:95:5)
    at async Runtime.total [as handler] (file:///var/task/orders/pricing.mjs:12:5)
    at /var/task/index.js:3:1"""
JAVA = """Exception in thread "main" java.lang.RuntimeException: Not priced
\tat com.shop.Handler.handleRequest(Handler.java:20)
Caused by: java.lang.NullPointerException
\tat java.base/java.util.Objects.requireNonNull(Objects.java:209)
\tat com.shop.Pricing.lambda$total$3(Pricing.java:12)
\t... 4 more"""
DOTNET = """System.ArgumentException: No currency\r
   at System.Linq.Enumerable.First[TSource](IEnumerable`1 source)\r
   at Shop.Pricing.<Total>d__4.MoveNext() in C:\\build\\17\\Pricing.cs:line 12\r
--- End of stack trace from previous location ---\r
   at MassTransit.Middleware.RetryFilter`1.Send(TContext context)"""
GO = """panic: runtime error: index out of range [3]

goroutine 17 [running]:
runtime.gopanic({0x6f, 0xc0})
\t/usr/local/go/src/runtime/panic.go:914 +0x21f
example.com/shop/orders.(*Cart).Total.func2(0xc000010000)
\t/tmp/build81/orders/pricing.go:12 +0x1d"""
RUBY = """/var/task/vendor/bundle/gems/money-6.1/lib/money.rb:8:in `fetch': no rate (KeyError)
\tfrom /var/task/orders/pricing.rb:12:in `block (2 levels) in total'"""
PHP = """PHP Fatal error:  Uncaught DomainException: No rate in /var/task/src/Pricing.php:12
Stack trace:
#0 /var/task/src/Handler.php(20): Shop\\Pricing->total(Array)
#1 {main}"""


@pytest.mark.parametrize(
    ("text", "headline", "frame"),
    [
        (PYTHON, "KeyError: 'currency'", "orders/pricing.py in total"),
        (NODE, "TypeError: order.total is not a function", "orders/pricing.mjs in total"),
        (JAVA, "java.lang.RuntimeException: Not priced", "com.shop.Pricing.total"),
        (DOTNET, "System.ArgumentException: No currency", "Shop.Pricing.Total"),
        (
            GO,
            "panic: runtime error: index out of range [3]",
            "orders/pricing.go in orders.(*Cart).Total",
        ),
        (RUBY, "KeyError: no rate", "orders/pricing.rb in total"),
        (PHP, "DomainException: No rate", "src/Pricing.php in Shop\\Pricing->total"),
    ],
)
def test_each_languages_trace_is_read(text, headline, frame):
    assert split(text) == (headline, text.replace("\r", ""))
    assert innermost_frame(text) == frame


@pytest.mark.parametrize(
    ("text", "headline"),
    [
        (f"{PYTHON}\nDuring handling, another occurred:\n\n{PYTHON[:-21]}Late: x", "Late: x"),
        (f"{PYTHON}DETAIL: more", "KeyError: 'currency' DETAIL: more"),
        (f"[ERROR] Boom: x\n{PYTHON[:-21]}", "Boom: x"),
        (PYTHON[:120], "Traceback (most recent call last):"),
    ],
)
def test_a_python_headline_is_the_last_error_or_else_the_text_before_the_trace(text, headline):
    assert split(text)[0] == headline


@pytest.mark.parametrize(
    "text", ["", " a\r\nb ", "Failed\nat 10:15:30", "Bad\nat least one (1)", "Oops in /a.php:3"]
)
def test_text_without_a_trace_is_unchanged(text):
    assert split(text) == (text, "")
    assert innermost_frame(text) == ""


@pytest.mark.parametrize(
    ("value", "frame"),
    [
        (['  File "/var/task/app.py", line 3, in handler\n    go()\n'], "app.py in handler"),
        ([["/opt/python/shared/db.py", 3, "save", "go()"]], "shared/db.py in save"),
        (['  File "/opt/python/botocore/client.py", line 3, in call'], ""),
        (['  File "/var/task/stripe.py", line 3, in charge'], "stripe.py in charge"),
        (['  File "/srv/releases/20260102/app.py", line 3, in run'], "app.py in run"),
        (["Error: x", "    at /var/task/chunk-AB12CD34.mjs:1:99"], "chunk.mjs"),
        (["Error: x", "    at Runtime.handleOnce (file:///var/runtime/index.mjs:1:2)"], ""),
        (["com.shop.Pricing$1.total(Pricing.java:12)"], "com.shop.Pricing.total"),
        (["at Shop.Cart.<>c__DisplayClass3_0.<Add>b__0(Item item)"], "Shop.Cart.Add"),
        (["at NServiceBus.Pipeline.Invoke(Context context)"], ""),
        (["/var/task/app.rb:3:in 'Cart#add'"], "app.rb in Cart#add"),
        (
            [
                {"path": "github.com/aws/aws-lambda-go@v1.4.0/a.go", "line": 3, "label": "call"},
                {"path": "runtime/panic.go", "line": 9, "label": "gopanic"},
                {"path": "shop/orders/pricing.go", "line": 12, "label": "(*Cart).Total"},
            ],
            "orders/pricing.go in (*Cart).Total",
        ),
    ],
)
def test_lambdas_lists_of_frames_are_read(value, frame):
    assert innermost_frame(as_text(value)) == frame


@pytest.mark.parametrize("value", [None, 7, {"stack": "a"}, [None, 7, {"path": 1}, [[]]]])
def test_a_value_that_is_no_trace_gives_no_text(value):
    assert as_text(value) == ""


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ('  File "/var/task/a.py", line 1, in outer\n' * 9000 + PYTHON, PYTHON),
        (NODE + "\n    at outer (/var/task/a.js:1:1)" * 9000, NODE),
        ("Error: " + "x" * 100_000 + NODE, NODE),
        (JAVA.replace("\nCaused", "\n\tat com.shop.A.outer(A.java:1)" * 9000 + "\nCaused"), JAVA),
    ],
    ids=["python", "node", "long message", "java"],
)
def test_a_long_trace_keeps_its_innermost_frames(text, short):
    assert len(as_text(text)) <= MAX_TRACE + 10
    assert innermost_frame(as_text(text)) == innermost_frame(short)


def test_a_frames_description_is_short():
    assert len(innermost_frame(f'File "a.py", line 1, in {"f" * 900}')) == MAX_FRAME

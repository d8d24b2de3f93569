"""The user's rules for an answer: `stop_if`, `wait_if`, `retry_if` and `fail_if`.

The first rule that is true decides. If none is, the built-in rules of `answers.py` apply, but they
no longer guess from the body what a rule that is set would have said.
"""

from typing import Any

from attrs import evolve

from sluice.documents import as_json
from sluice.jobs.job import MAX_ANSWER_BYTES, Response
from sluice.processor.api import answers
from sluice.processor.api.answers import REFUSED, THROTTLED, UNAUTHORIZED, UNAVAILABLE, Verdict
from sluice.processor.api.expressions import ExpressionError
from sluice.processor.settings import Settings

MAX_JUDGED_BYTES = 8 * 1024 * 1024
MAX_JUDGED_VALUES = 1_000_000  # Parsed JSON can take thirty times the memory of its text.
MAX_JUDGED_FIELDS = 200_000  # The built-in rules spend their time on objects and their fields.


def judged_part(response: Response) -> Response:
    """What rules and expressions see of an answer, which `keep_answers` lets be far larger."""
    body = response.body
    if len(body) <= MAX_ANSWER_BYTES or (
        len(body) <= MAX_JUDGED_BYTES
        and sum(map(body.count, b",[")) <= MAX_JUDGED_VALUES
        and sum(map(body.count, b":{")) <= MAX_JUDGED_FIELDS
    ):
        return response
    return Response(response.status, response.headers, body[:MAX_ANSWER_BYTES], is_whole=False)


def judge(
    response: Response,
    now: float,
    settings: Settings,
    *,
    check_body: bool,
    sent: bytes,
    items: int = 1,
) -> Verdict:
    rules = {
        UNAUTHORIZED: ("stop_if", settings.stop_if),
        THROTTLED: ("wait_if", settings.wait_if),
        UNAVAILABLE: ("retry_if", settings.retry_if),
        REFUSED: ("fail_if", settings.fail_if),
    }
    given = {kind: (name, rule) for kind, (name, rule) in rules.items() if rule}
    fields = fields_of(response) if given else {}
    for kind, (name, rule) in given.items():
        try:
            if is_true(rule.query(fields)):
                return evolve(answers.judge_as(kind, response, now, sent), rule=name)
        except ExpressionError as error:
            # Any other status is a failure anyway, and its body is often an HTML page.
            if 200 <= response.status < 300:
                cause = f"`{name}` fails on an answer with HTTP {response.status}: {error}"
                return Verdict(REFUSED, cause, rule=answers.BROKEN_RULE)
    # A rule cannot see the fields of an answer that was cut short.
    replaced = given.keys() if response.is_whole else ()
    has_items = items > 1 or bool(settings.item_errors)
    verdict = answers.judge(
        response, now, check_body=check_body, sent=sent, no_guess=replaced, has_items=has_items
    )
    if verdict.is_partial and settings.item_errors:  # That expression says which items failed.
        return evolve(verdict, counts_as=response.status)
    return verdict


def fields_of(response: Response) -> dict[str, Any]:
    """What an expression over an answer is given."""
    text = response.body.decode("utf-8-sig", "replace")
    body = text if (parsed := as_json(text)) is None else parsed
    return {"status": response.status, "headers": dict(response.headers), "body": body}


def is_true(value: Any) -> bool:
    """As JSONata's `$boolean`. A comparison over a list gives one result for each entry."""
    return any(map(is_true, value)) if isinstance(value, list) else bool(value)

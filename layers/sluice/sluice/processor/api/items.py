"""Reads the outcome of each item from the answer to a batch."""

import json
import re
from collections.abc import Sequence
from typing import Any

from sluice.jobs.job import ANY_JOB, Failure, GiveUp, Response, Retry
from sluice.jobs.outcomes import unanswered, unknown_outcome
from sluice.processor.api import rules
from sluice.processor.api.expressions import Expression, ExpressionError
from sluice.processor.api.mapping import Item
from sluice.processor.settings import Settings

LONGEST_ERROR = 4000  # characters, before the cause is masked and shortened

ItemErrors = dict[int, Failure]
"""The failed items, by their position in the request. All others were accepted."""


class _Mismatch(Exception):
    """The answer does not fit the request, so no item is known to have been accepted."""


def errors_in(
    response: Response, items: Sequence[Item], settings: Settings, *, is_partial: bool = False
) -> ItemErrors | Failure:
    """For a 2xx. It returns a Failure if the answer cannot be matched with the items.

    `is_partial` says that the built-in rules have found errors that may be about single items.
    """
    if not (settings.item_errors or settings.item_count):
        return {}
    if not response.is_whole and not response.is_too_large:
        reason = "The answer broke off, so the outcome of its items is not known."
        return unanswered(reason, "connection", may_repeat=settings.retry_on_timeout)
    try:
        if not response.is_whole:
            raise _Mismatch("It is too large to be checked. Lower `batch_size`.")
        fields = rules.fields_of(response) | {"items": [item.value for item in items]}
        if settings.item_count:
            _check_count(_query("item_count", settings.item_count, fields), len(items))
        if not settings.item_errors:
            return {}
        if isinstance(fields["body"], str) and fields["body"].lstrip()[:1] in ("<", "{", "["):
            raise _Mismatch("It is not JSON.")  # Finding no error in it would prove nothing.
        found = _query("item_errors", settings.item_errors, fields)
        if is_partial and not _flattened(found):
            raise _Mismatch("It reports errors, but `item_errors` finds none.")
        return _by_position(found, items, response.status)
    except _Mismatch as mismatch:
        return _unmatched(response, str(mismatch))


def partly_refused(response: Response, settings: Settings) -> Failure:
    """For a failed batch that must not be halved, because the API may have stored some of it."""
    if settings.item_errors:
        return _unmatched(response, "`fail_if` is true for a 207. Leave it to `item_errors`.")
    return _unmatched(response, "It reports errors. Set `item_errors` to say whose they are.")


def _unmatched(response: Response, why: str) -> Failure:
    reason = f"The answer does not fit the batch. {why}"
    failure = unknown_outcome(reason, "unmatched-answer", ANY_JOB)
    start = response.body[:LONGEST_ERROR].decode(errors="replace")
    failure.reason += f" HTTP {response.status}: {start}"
    return failure


def _query(name: str, expression: Expression, fields: dict[str, Any]) -> Any:
    try:
        return expression.query(fields)
    except ExpressionError as error:
        raise _Mismatch(f"`{name}` fails on it: {error}") from None


def _check_count(count: Any, sent: int) -> None:
    if _whole_number(count) != sent:
        found = "nothing" if count is None else _text(count)[:40]
        raise _Mismatch(f"`item_count` gives {found}, and {sent} items were sent.")


def _by_position(found: Any, items: Sequence[Item], status: int) -> ItemErrors:
    positions = {item.key: at for at, item in enumerate(items) if item.key is not None}
    entries: dict[int, list[dict[str, Any]]] = {}
    for entry in _flattened(found):
        if not isinstance(entry, dict):
            raise _Mismatch("`item_errors` must give objects with `index` or `key`, and `error`.")
        for at in _positions_of(entry, positions, len(items)):
            entries.setdefault(at, []).append(entry)
    return {at: _failure(own, status) for at, own in entries.items()}


def _positions_of(entry: dict[str, Any], positions: dict[str, int], size: int) -> list[int]:
    """One error may name several items."""
    if indexes := _flattened(entry.get("index")):
        numbers = [_whole_number(each) for each in indexes]
        if len(inside := [n for n in numbers if n is not None and n < size]) == len(numbers):
            return inside
        raise _Mismatch(f"`item_errors` gives the index {_text(entry['index'])[:40]}, of {size}.")
    if not (keys := [_text(each) for each in _flattened(entry.get("key"))]):
        raise _Mismatch("`item_errors` gives an error with no `index` or `key`.")
    if unknown := [key for key in keys if key not in positions]:
        raise _Mismatch(f"`item_errors` gives the key {unknown[0][:80]!r}, which no `item_key` is.")
    return [positions[key] for key in keys]


def _failure(entries: list[dict[str, Any]], status: int) -> Failure:
    texts = (_text(error) for entry in entries for error in _flattened(entry.get("error")))
    error = "; ".join(dict.fromkeys(texts))[:LONGEST_ERROR] or "The API gave no reason."
    reason = f"HTTP {status}: {error}"
    if all(rules.is_true(entry.get("retry")) for entry in entries):
        return Retry(reason, code="item-failed", status=status, likeness="")
    return GiveUp(reason, code="refused", status=status)


def _flattened(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [leaf for each in value for leaf in _flattened(each)]
    return [] if value is None else [value]


def _whole_number(value: Any) -> int | None:
    found = re.fullmatch(r"([0-9]{1,9})(?:\.0)?", str(value))
    return int(found[1]) if found else None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

"""Finds each record's own item in the answer to a batch.

Some APIs answer in another order than they were asked in. So order alone is trusted only if the
user has named the list. Otherwise each item must say whose it is.
"""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from sluice.processor.files.members import Json, join, quoted
from sluice.processor.kept.state import Answer


def items_in(body: Json, answer: Answer, path: ParsedResult | None) -> list[str] | None:
    """One for each of the answer's records, or None if they cannot be told apart."""
    with suppress(JMESPathError, RecursionError):
        document = json.loads(body, parse_float=Json, parse_int=Json)  # Numbers keep their digits.
        if path:
            lists = [path.search(document)]
        else:
            lists = list(document.values()) if isinstance(document, dict) else [document]
        lists = [each for each in lists if isinstance(each, list)]
        found = [items for each in lists for items in _identified(each, answer)]
        if path and lists and not found and len(lists[0]) == answer.batch_size:
            found = [[lists[0][record.position] for record in answer.records]]
        if found and all(each == found[0] for each in found):
            return [item if type(item) is str else Json(_as_json(item)) for item in found[0]]
    return None


def _identified(entries: list[Any], answer: Answer) -> Iterator[list[Any]]:
    """Yields the records' items once for each field that tells them apart."""
    if not entries or not all(isinstance(each, dict) for each in entries):
        return
    keys = [record.item_key for record in answer.records]
    for name in entries[0]:
        values = [value if isinstance(value := each.get(name), str) else "" for each in entries]
        counts, by_value = Counter(values), dict(zip(values, entries, strict=True))
        if name == "index":
            if counts == Counter(map(str, range(answer.batch_size))):
                yield [by_value[str(record.position)] for record in answer.records]
        elif all(key and counts[key] == 1 for key in keys):
            yield [by_value[str(key)] for key in keys]


def _as_json(value: Any) -> str:
    if isinstance(value, dict):
        return join((name, _as_json(each)) for name, each in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_as_json, value))}]"
    return quoted(value) if isinstance(value, str) else json.dumps(value)

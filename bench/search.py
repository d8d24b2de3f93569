"""Finds one order among the collected letters: by exporting them, and by `sluice dlq search`."""

import bisect
import json
import time
from functools import partial
from typing import Any
from urllib.parse import unquote

from attrs import evolve

from bench.draining import measure, print_results
from bench.slow_sqs import SlowSqs
from sluice.inspector import archive
from sluice.inspector.letter_index import LetterIndex
from sluice.inspector.wiring import ports_for
from sluice.wiring import Wiring
from sluice_cli.services.dead_letters import search
from sluice_cli.services.dead_letters.exports import export_lines
from sluice_cli.services.dead_letters.service import DeadLetterService
from tests.support.fakes import FakeParameters
from tests.support.letter_samples import NAMES
from tests.support.samples import destination_letter

LETTERS, GROUPS = 10_000, 35
WANTED = "ORD-100777"
MAX_PAGE_BYTES = 1024 * 1024  # DynamoDB's limit.


def letter(number: int) -> str:
    order = {
        "order": f"ORD-{100_000 + number}",
        "customer": {"id": number * 7919 % 100_003, "email": f"buyer{number}@example.com"},
        "lines": [{"sku": f"SKU-{(number + n) * 31 % 5003}", "quantity": n} for n in range(1, 6)],
    }
    return destination_letter("No price", json.dumps(order), NAMES[number % GROUPS])


class SlowArchive(SlowSqs):
    """The table and the bucket, as the real collector fills them."""

    has_filters = True

    def __init__(self, events: int, delay: float) -> None:
        from tests.support.inspector_rig import InspectorRig

        super().__init__(0, delay)
        rig = InspectorRig()
        for number in range(events):
            rig.dlq.put(letter(number))
        rig.round()
        self._objects, self._texts = rig.archive.objects, {}
        for key, item in rig.index.items.items():
            fields = json.loads(item.text) | ({} if self.has_filters else {"search_filter": ""})
            self._texts[key] = json.dumps(fields)
        self._keys = sorted(self._texts)

    def _object(self, path: str) -> bytes:
        return str(self._objects[unquote(path[path.index("letters/") :])]).encode()

    def _answer(self, action: str, request: dict[str, Any]) -> dict[str, Any]:
        assert action == "Query"
        values, after = request["ExpressionAttributeValues"], request.get("ExclusiveStartKey")
        partition = values[":partition"]["S"]
        prefix = partition + values[":start"]["S"]
        start = bisect.bisect(self._keys, partition + after["sk"]["S"] if after else prefix)
        items, size = [], 0
        for key in self._keys[start : start + request["Limit"]]:
            if not key.startswith(prefix):
                return {"Items": items}
            last = {"pk": {"S": partition}, "sk": {"S": key.removeprefix(partition)}}
            items.append(last | {"text": {"S": self._texts[key]}, "version": {"S": "0" * 32}})
            if (size := size + len(key + self._texts[key])) >= MAX_PAGE_BYTES:
                break
        return {"Items": items} | ({"LastEvaluatedKey": last} if items else {})


class WithoutFilters(SlowArchive):
    has_filters = False


def timed(find: Any, letters: int) -> float:
    ports = evolve(ports_for(Wiring()), parameters=FakeParameters())
    service = DeadLetterService(ports, LetterIndex(ports.index, time), str)
    began = time.monotonic()
    assert find(service) == 1
    return time.monotonic() - began


def one_by_one(service: DeadLetterService) -> int:
    entries = service.index.entries(service.groups())
    return sum(WANTED in archive.fetch(service.ports.archive, e.letter).body for e in entries)


def by_exports(service: DeadLetterService) -> int:
    return sum(WANTED in line for g in service.groups() for line in export_lines(service, g.id))


def by_search(service: DeadLetterService) -> int:
    return sum(1 for _ in search.search(service, service.groups(), search.Filter(WANTED)))


def main() -> None:
    cases = [
        ("Reading the letters one by one", one_by_one, SlowArchive, LETTERS),
        ("`export` for each group, and a text search", by_exports, SlowArchive, LETTERS),
        ("`search`", by_search, SlowArchive, LETTERS // 10),
        ("`search`", by_search, SlowArchive, LETTERS),
        ("`search`", by_search, SlowArchive, LETTERS * 5),
        ("`search`, if no letter has a filter", by_search, WithoutFilters, LETTERS),
    ]
    results = [
        (name, measure(partial(timed, find), server, "Inspector", letters))
        for name, find, server, letters in cases
    ]
    print_results("Letters", results)


if __name__ == "__main__":
    main()

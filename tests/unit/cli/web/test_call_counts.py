"""A page makes no more calls to AWS for a large stack than for a small one."""

import time
from collections import Counter
from urllib.parse import quote, urlencode

import pytest
from attrs import evolve

from sluice import records
from sluice.inspector.state import Entry
from sluice.processor.uploads.row_sets import RowSet
from sluice_cli.services.dead_letters.service import DeadLetterService
from tests.support.console import failed_job
from tests.support.stored_uploads import failure, orders

pytestmark = pytest.mark.slow


def count(web, calls, addresses):
    found = {}
    for name, address in addresses.items():
        calls.clear()
        assert web.get(address).status_code == 200
        found[name] = Counter(calls)
    return found


def test_for_ten_thousand_letters(web, stack, collect, calls):
    collect(*map(failed_job, range(100)))
    service = DeadLetterService.of(stack)
    [group] = service.groups()
    entries = list(service.index.entries([group]))

    def pages(late):
        return {
            "overview": "/",
            "groups": "/dead-letters",
            "group": f"/dead-letters/groups/{group.id}",
            "late page": f"/dead-letters/groups/{group.id}?{urlencode({'after': late.position})}",
            "letter": f"/dead-letters/letter?{urlencode({'key': late.key})}",
        }

    small = count(web, calls, pages(entries[80]))
    # The new letters share an archived one. moto would take minutes to add them in transactions.
    more = [Entry(group.id, entries[0].letter, 0, f"9{n:054}", time.time()) for n in range(9900)]
    service.ports.index.save_many({e.key: records.dumps(e) for e in more}, time.time() + 60)
    service.index._commit(group.id, lambda old: evolve(old, by_retries={0: 10_000}), {})
    assert "10,000 collected letters" in web.get("/dead-letters").text
    assert count(web, calls, pages(more[9000])) == small


def test_for_a_million_rows(web, uploads, calls):
    report = uploads.settle(uploads.add("a.csv", orders(100)), {0: failure(), 1: failure()})
    page = f"/uploads/{quote(report.name)}"
    pages = {"overview": "/", "uploads": "/uploads", "upload": page, "late": f"{page}?after=1"}
    small = count(web, calls, pages)
    results = {f"rows#{report.id}|{n:07}": records.dumps(failure()) for n in range(2, 5000)}
    uploads.reports._index.save_many(results, report.expires_at)
    copy = evolve(report.copy, rows=1_000_000, parts=1000)
    sizes = {"rows": 1_000_000, "settled": RowSet(900_000), "failed": 5000, "copy": copy}
    uploads.change(report, lambda old: evolve(old, **sizes))
    assert "1,000,000" in web.get(page).text
    assert count(web, calls, pages) == small

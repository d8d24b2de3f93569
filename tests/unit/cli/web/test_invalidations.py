import time

from attrs import evolve

from sluice.invalidator.backlog import Backlog
from sluice.invalidator.changes import Changes, whole_buckets
from sluice.invalidator.state import Invalidation
from sluice_cli.services.flush import FlushResult
from tests.support.console import words
from tests.support.samples import BUCKET, s3_event


def test_each_distribution_has_its_own_pending_changes_and_holds(aws, web, stack):
    aws.configure("invalidator", **{"E1/dry_run": "true", "E2/quiet": "soon"})
    one = Changes(frozenset({f"{BUCKET}/a.html"}), frozenset(), "x", time.time(), 1)
    pending = [("E1", one), ("E2", whole_buckets([BUCKET], time.time(), "A gap"))]
    Backlog(stack.store("invalidator"), ["E1", "E2"], [BUCKET]).add(pending)
    shown = words(web.get("/invalidations"))
    assert f"E1 Dry run 1 change, the oldest from just now {BUCKET}/a.html" in shown
    assert f"E2 Bad setting 1 change, the oldest from just now {BUCKET}/" in shown
    assert "A bad setting has stopped E2" in words(web.get("/"))


def test_the_history_is_filtered_and_grows_on_request(aws, web):
    for id_ in ("E1", "E2"):
        aws.add_distribution(id_)
    aws.send("changes", "1", s3_event("blog/a.html", at=aws.now))
    aws.invoke("invalidator", {"flush": True})
    for query, entries in {"": 2, "distribution=E2": 1, "key=docs/": 0, "limit=1": 1}.items():
        page = web.get(f"/invalidations?{query}")
        assert page.text.count('<details class="entry"') == entries
        assert ("Show more" in page.text) == (query == "limit=1")


def test_a_flush_names_its_distribution_and_reports_a_refusal(web, monkeypatch):
    def flush(_, ids):
        sent = [Invalidation(id_, "I1", path_count=2) for id_ in ids]
        return evolve(FlushResult(sent, {}), errors={} if ids else {"E1": "CloudFront refused."})

    monkeypatch.setattr("sluice_cli.services.flush.flush", flush)
    assert "E2: invalidated 2 paths." in words(web.post("/invalidations/flush", distribution="E2"))
    assert "stay pending. CloudFront refused." in words(web.post("/invalidations/flush"))

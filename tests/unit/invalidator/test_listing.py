import pytest

from sluice.invalidator import listing
from tests.support.rig import EMOJI, Rig, failing, long_keys
from tests.support.samples import distribution_config, origin

FOLDER = [f"docs/{number}.html" for number in range(40)]


def count_pages(rig, keys):
    taken = []

    def pages(prefix):
        for key in keys:
            if key.startswith(prefix):
                taken.append(key)
                yield [key]

    rig.bucket.pages = pages
    return taken


def test_the_bucket_is_listed_only_when_needed_and_only_where_it_matters():
    rig = Rig()
    rig.cdn.configs["E1"] = distribution_config(origin(path="/web"))
    rig.upload("web/a", "elsewhere")
    rig.wake()
    assert rig.bucket.listed == []
    rig.bucket.objects["web/docs/kept.css"] = "old"
    rig.upload(*(f"web/docs/v2-{number}" for number in range(40)), "web/docs/a")
    rig.wake()
    assert rig.bucket.listed == ["web/docs"]
    assert rig.sent == [["/a"], ["/docs/a", "/docs/v2-*"]]


@pytest.mark.parametrize("trouble", ["denied", "too many"])
def test_without_a_listing_the_plan_still_covers(trouble, monkeypatch):
    monkeypatch.setattr(listing, "MAX_KEYS", 10)
    rig = Rig()
    rig.upload(*FOLDER, "js/a.js")
    rig.wake(failing("pages") if trouble == "denied" else failing())
    assert rig.stale_urls() == []
    assert all(path.startswith(("/docs/", "/js/a.js")) for path in rig.sent[0])


@pytest.mark.parametrize(("last", "most"), [("x", 100), (EMOJI, 25)])
def test_a_listing_stops_at_its_memory_limit(last, most, monkeypatch):
    monkeypatch.setattr(listing, "MAX_BYTES", 100_000)
    rig = Rig()
    taken = count_pages(rig, long_keys(500, last))
    rig.upload(*(f"docs/{number}.html" for number in range(40)))
    rig.wake()
    assert most * 0.8 < len(taken) <= most
    assert rig.stale_urls() == []


def test_the_listings_of_several_origins_share_the_bytes(monkeypatch):
    monkeypatch.setattr(listing, "MAX_BYTES", 100_000)
    rig = Rig()
    rig.serve("/a", "/b", "/c")
    taken = count_pages(rig, [key for folder in "abc" for key in long_keys(60, "x", folder)])
    rig.upload(*(f"a/{number}.html" for number in range(40)))
    rig.wake()
    assert 60 < len(taken) <= 100


def test_distributions_with_the_same_origin_paths_share_a_listing():
    rig = Rig(["E1", "E2"])
    rig.upload(*(f"docs/{number}.html" for number in range(40)))
    rig.wake()
    assert rig.bucket.listed == ["docs"]
    assert len(rig.sent) == 2

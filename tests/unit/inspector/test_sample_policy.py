import pytest
from attrs import evolve

from sluice.inspector import sample_policy
from sluice.inspector.settings import Settings
from sluice.inspector.state import Notified, SampledQueue
from tests.support.inspector_rig import DAY
from tests.support.letter_samples import group

START, SETTINGS = 100 * DAY, Settings(remind_after=30 * DAY)
KNOWN = SampledQueue(depth=5, oldest_at=START, retention=14 * DAY, sampled_at=START)


def evaluate(before, *, sent_at, depth, now):
    found = [evolve(group({0: 5}), first_seen=sent_at)]
    return sample_policy.evaluate(
        "arn", before, found, depth=depth, retention=14 * DAY, settings=SETTINGS, now=now
    )


@pytest.mark.parametrize(
    ("depth", "days", "is_needed"),
    [(6, 0, True), (5, 11, False), (4, 11, False), (5, 12, True), (0, 31, False)],
)
def test_a_queue_is_sampled_if_it_grows_or_its_letters_will_expire(depth, days, is_needed):
    assert sample_policy.needs_sample(KNOWN, depth, SETTINGS, START + days * DAY) == is_needed


def test_a_short_retention_is_warned_of_halfway():
    state = evolve(KNOWN, retention=DAY)
    assert not sample_policy.needs_sample(state, 5, SETTINGS, START + DAY / 2 - 1)
    assert sample_policy.needs_sample(state, 5, SETTINGS, START + DAY / 2)


@pytest.mark.parametrize(("depth", "expires_at"), [(500, START + 14 * DAY), (5, None)])
def test_an_older_letter_is_remembered_only_if_the_sample_could_have_missed_it(depth, expires_at):
    now = START + 13 * DAY
    assert evaluate(KNOWN, sent_at=now, depth=depth, now=now).expires_at == expires_at


def test_only_the_latest_groups_are_remembered():
    limit = sample_policy.MAX_REMEMBERED_GROUPS
    before = evolve(KNOWN, notified={str(n): Notified(n, 1) for n in range(limit)})
    sample = evaluate(before, sent_at=START, depth=5, now=START)
    assert len(sample.state.notified) == limit
    assert "0" not in sample.state.notified
    assert sample.due[0].id in sample.state.notified

"""Quotas, budgets, quota headers and the slow-down, with the real processor on a virtual clock."""

from collections import Counter

import pytest

from sluice.processor import control, status
from sluice.processor.rates import Limit
from sluice.processor.state import LIMITS_KEY
from tests.simulation.backlog import DAY, HOUR, Backlog, Faults, busiest
from tests.simulation.days import PacedDays
from tests.simulation.limited_apis import (
    APIS,
    SlidingWindow,
    TokenBucket,
    enforce,
    play_for,
    timed_rig,
    too_fast,
)
from tests.support.processor_rig import ProcessorRig, answer
from tests.support.timeline import START


def times(rig):
    return [call.at - START for call in rig.api.calls]


def accepted(calls, start, end):
    return sum(call.status == 200 and start <= call.at - START < end for call in calls)


def refused(rig):
    return sum(call.status == 429 for call in rig.api.calls)


def state_of(rig):
    return status.read(rig.store, rig.clock.now)


def test_a_strict_window_never_gets_one_call_too_many():
    rig = timed_rig(rate="100/10s, 250000/day", concurrency=4)
    enforce(rig, SlidingWindow(Limit(100, 10), rig.random))
    calls = play_for(rig, 30, 340)
    assert refused(rig) == 0
    assert len(calls) >= 290


@pytest.mark.parametrize(("rate", "interval"), [("60/min", 1), ("100/10s", 0.1), ("5/s", 0.2)])
def test_a_single_limit_spaces_calls_exactly_as_it_says(rate, interval):
    rig = ProcessorRig(rate=rate, concurrency=2)
    rig.send(*range(30))
    rig.play()
    assert times(rig) == pytest.approx([interval * n for n in range(30)], abs=1e-3)


def test_a_slow_table_overfills_no_window_of_one_second():
    rig = timed_rig(slowest=0.04, rate="10/s, 10000/day", concurrency=4)
    calls = play_for(rig, 30, 340)
    assert busiest(times(rig), 1) == 10
    assert len(calls) >= 285


@pytest.mark.parametrize("fifo", [False, True])
def test_every_limit_holds_through_kills_lost_replies_and_repeats(fifo):
    faults = Faults(kill=0.01, failed_call=0.01, repeat=0.1, outage=0, pause=0)
    rig = Backlog(120, faults, concurrency=5, fifo=fifo, cost="id", cost_rate="1500/min")
    rig.parameters.texts["rate"] = "5/s, 20/min, 50/h"
    rig.play()
    calls, outcome = rig.api.calls, rig.outcome()
    assert outcome["kills"] > 5
    assert outcome["lost"] == outcome["healthy jobs dead-lettered"] == 0
    assert rig.busiest(1) <= 5
    assert 18 <= rig.busiest(60) <= 20
    assert 45 <= rig.busiest(HOUR) <= 50
    for first in calls:
        assert sum(c.data["id"] for c in calls if first.at <= c.at <= first.at + 60) <= 1500


@pytest.mark.parametrize("burst", ["1", "50"])
def test_quotas_are_used_early_and_no_window_holds_more(burst):
    rig = timed_rig(rate="10/s, 30/min, 70/h", burst=burst, concurrency=4, max_attempts="1")
    rig.send(*range(150))
    rig.play()
    assert sorted(rig.delivered) == list(range(150))
    assert times(rig)[29] < 3.5
    assert times(rig)[69] < 130
    assert busiest(times(rig), 60) == 30
    assert busiest(times(rig), HOUR) == 70


@pytest.mark.parametrize("fifo", [False, True])
def test_jobs_wait_for_a_daily_quota_in_the_queue_and_at_no_cost(fifo):
    rig = ProcessorRig(rate="10/s, 4/day", max_attempts="1", fifo=fifo)
    rig.send(*range(10), group="all" if fifo else None)
    rig.invoke()
    assert rig.clock.now - START < 1
    assert state_of(rig).quota_wait.reason == "The quota of 4/day is spent"
    assert state_of(rig).quota_wait.until - START == pytest.approx(DAY, abs=HOUR / 2)
    rig.play()
    assert [at // DAY for at in times(rig)] == [0] * 4 + [1] * 4 + [2] * 2
    assert max(each.receives for each in rig.queue.history) < 200
    assert rig.subjects == []
    assert state_of(rig).quota_wait is None


@pytest.mark.parametrize("period", ["4min", "day"])
def test_a_raised_quota_takes_effect_within_a_minute_or_so_and_keeps_its_count(period):
    rig = ProcessorRig(rate=f"10/s, 3/{period}", concurrency=2)
    rig.send(*range(20))
    rig.clock.at(START + 30, lambda: rig.parameters.texts.update(rate=f"10/s, 8/{period}"))
    rig.play(100)
    assert sum(at < 100 for at in times(rig)) == 8


def test_turns_that_a_pause_voids_use_no_quota():
    rig = ProcessorRig(rate="1/s, 12/day", concurrency=4)
    rig.api.script(answer(429, retry_after="20"))
    rig.send(*range(40))
    rig.play(600)
    assert len(rig.api.calls) == 12


def test_the_watchdog_waits_for_a_daily_quota_too():
    days = PacedDays("1/s, 5/day", 12).play(27)
    assert len(days.processor.delivered) == 10
    assert days.titles == []


@pytest.mark.parametrize(("rate", "warnings"), [("1/s, 5/day", 0), ("1/s, 50/day", 1)])
def test_a_quota_that_the_api_reports_spent_warns_only_if_rate_did_not_expect_it(rate, warnings):
    def until_midnight(call):
        day, elapsed = divmod(call.at - START + 6 * HOUR, DAY)
        used[day] += 1
        left, reset = str(5 - used[day]), f"{DAY - elapsed:.0f}"
        return answer(200, x_ratelimit_remaining=left, x_ratelimit_reset=reset)

    rig, used = ProcessorRig(rate=rate, concurrency=3), Counter()
    rig.api.answer = until_midnight
    rig.send(*range(9))
    rig.play()
    assert used == {0: 5, 1: 4}
    assert rig.subjects.count("[test] The API is throttling every call") == warnings


def test_a_backlog_beyond_twelve_days_of_quota_becomes_letters_before_the_queue_drops_it():
    rig = ProcessorRig(rate="5/s, 1/day")
    rig.send(*range(14))
    rig.play()
    assert len(rig.delivered) == 12
    assert [cause["code"] for cause in rig.causes] == ["expired"] * 2
    assert rig.queue.redriven == rig.queue.expired == []


def test_the_watchdog_reports_a_backlog_that_stays_after_the_quota_is_back():
    days = PacedDays("1/s, 5/2h", 10).play(1)
    days.processor.queue.delete = lambda receipts: None
    assert days.play(4).titles == ["The backlog of orders is not shrinking"]


def test_twenty_instances_keep_up_with_100_calls_a_second_under_two_limits():
    rig = timed_rig(rate="100/s, 1000000/day", concurrency=20)
    assert len(play_for(rig, 8, 1000)) >= 0.95 * 800


def test_a_call_costs_one_write_under_every_kind_of_limit():
    def counting(name, call):
        counts[name] += 1
        return call()

    rig = ProcessorRig(rate="100/s, 900/min, 9000/day", cost_rate="90000/min", cost="1")
    rig.api.answer = lambda call: answer(200, x_ratelimit_remaining="50", x_ratelimit_reset="9")
    rig.around, counts = lambda: counting, Counter()
    rig.send(*range(10))
    rig.invoke()
    assert counts["swap"] == 11  # The last one releases the slot.


def test_the_shared_item_stays_small():
    rig = ProcessorRig(rate="5/s, 900/min, 9000/day", cost_rate="90000/min", cost="250")
    play_for(rig, 70, 400)
    assert len(rig.store.items[LIMITS_KEY].text) < 2500


def test_the_shared_item_stops_growing_after_one_period():
    rig, sizes = ProcessorRig(rate="1/s, 900/2min", cost_rate="90000/min", cost="250"), []
    for minutes in (3, 9):
        play_for(rig, 60 * minutes, 60 * minutes + 20)
        del rig.parameters.texts["paused"]
        sizes.append(len(rig.store.items[LIMITS_KEY].text))
    assert sizes[1] < sizes[0] + 50


def with_tokens(costs, **settings):
    rig = timed_rig(cost="tokens", **settings)
    rig.send(*({"n": n, "tokens": tokens} for n, tokens in enumerate(costs)))
    return rig


def test_a_budget_is_kept_in_every_window_and_mostly_used():
    costs = [(n * 7919) % 3000 + 100 for n in range(200)]
    rig = with_tokens(costs, cost_rate="90k tokens/min", concurrency=4)
    rig.play()
    calls = rig.api.calls
    windows = [[c for c in calls if first.at <= c.at <= first.at + 60] for first in calls]
    assert len(rig.delivered) == 200
    assert max(sum(call.data["tokens"] for call in window) for window in windows) <= 90_000
    assert times(rig)[-1] < 1.06 * 60 * sum(costs) / 90_000


def test_small_calls_do_not_starve_one_that_needs_the_whole_budget():
    rig = with_tokens([10] * 5 + [1000] + [10] * 300, cost_rate="1000/min", concurrency=4)
    rig.play()
    assert [job["tokens"] for job in rig.delivered].index(1000) < 30


def test_a_daily_budget_is_used_early():
    rig = with_tokens([400] * 3, cost_rate="1000/day")
    rig.play()
    assert [at // HOUR for at in times(rig)] == [0, 0, 24]


def test_a_daily_quota_that_another_client_uses_too_is_not_exceeded():
    def hubspot(call):
        used[day := (call.at - START + 20 * HOUR) // DAY] += 1
        headers = {
            "x-hubspot-ratelimit-daily": "1000",
            "x-hubspot-ratelimit-daily-remaining": str(max(1000 - used[day], 0)),
        }
        return answer(200 if used[day] <= 1000 else 429, **headers)

    used = Counter({0: 975})
    rig = timed_rig(rate="100/10s, 1000/day", concurrency=4, max_attempts="1")
    rig.api.answer, rig.api.takes = hubspot, 0.35
    rig.send(*range(40))
    rig.play(600)
    assert [call.status for call in rig.api.calls] == [200] * 25
    assert state_of(rig).quota_wait.reason == "The API reports that a quota is spent"
    rig.play()
    assert sorted(rig.delivered) == list(range(40))
    assert times(rig)[-1] < 5 * HOUR
    assert refused(rig) <= 4 * 4


@pytest.mark.parametrize(
    ("rate", "instances", "takes", "quota"),
    [("10/s", 5, 0.5, 20), ("1/s", 8, 2.5, 4)],
    ids=["in flight", "reserved before the first answer"],
)
def test_other_calls_count_against_what_remains(rate, instances, takes, quota):
    def github(call):
        hour, elapsed = divmod(call.at - START, HOUR)
        used[hour] += 1
        left, reset = quota - used[hour], call.at + HOUR - elapsed
        headers = {"x-ratelimit-remaining": str(max(left, 0)), "x-ratelimit-reset": f"{reset:.0f}"}
        return answer(200 if left >= 0 else 403, **headers)

    rig, used = timed_rig(rate=rate, concurrency=instances), Counter()
    rig.api.answer, rig.api.takes = github, takes
    rig.send(*range(80))
    rig.play(1.9 * HOUR)
    assert used == {0: quota, 1: quota}


def test_a_call_that_costs_nothing_passes_a_spent_token_quota():
    rig = with_tokens([10] + [400] * 9 + [0] * 10, rate="1/s", cost_rate="90000/min", concurrency=2)
    rig.api.takes = 1.5
    rig.api.script(answer(200, x_ratelimit_remaining_tokens="5", x_ratelimit_reset_tokens="200s"))
    rig.play(100)
    assert [job["tokens"] for job in rig.delivered] == [10] + [0] * 10 + [400] * 9


@pytest.mark.parametrize(
    "name", ["x-ratelimit-{}-tokens", "anthropic-ratelimit-input-tokens-{}"], ids=["a", "b"]
)
def test_fewer_tokens_than_cost_rate_says_cause_no_throttle(name):
    def llm(call):
        is_taken = bucket.takes(call.at, call.data["tokens"])
        full_in = (30_000 - bucket.tokens) / 500
        facts = {"limit": "30000", "remaining": f"{bucket.tokens // 1}", "reset": f"{full_in:.3f}s"}
        return answer(200 if is_taken else 429, **{name.format(k): v for k, v in facts.items()})

    rig = with_tokens([1700] * 100, cost_rate="90000/min", concurrency=3)
    rig.api.answer, bucket = llm, TokenBucket(Limit(30_000, 60), rig.random)
    rig.play()
    assert [call.status for call in rig.api.calls] == [200] * 100
    assert times(rig)[-1] < 170_000 / 500


def test_a_lower_limit_in_the_headers_sets_the_pace():
    rig = timed_rig(rate="200/10s", concurrency=2)
    headers = {"max": "100", "remaining": "50", "interval-milliseconds": "10000"}
    response = answer(200, **{f"x-hubspot-ratelimit-{k}": v for k, v in headers.items()})
    rig.api.answer = lambda call: response
    assert accepted(play_for(rig, 12, 260), 2, 12) == pytest.approx(98, abs=1)


def test_headers_never_lift_a_limit_of_the_settings():
    rig = ProcessorRig(rate="1/s, 5/day")
    headers = {"x-ratelimit-limit-day": "9000", "x-ratelimit-remaining-day": "9000"}
    rig.api.answer = lambda call: answer(200, **headers)
    rig.send(*range(8))
    rig.play(HOUR)
    assert times(rig) == pytest.approx([1.02 * n for n in range(5)], abs=1e-3)


@pytest.mark.parametrize(
    ("headers", "gap"),
    [
        ({"x-ratelimit-remaining-day": "0"}, 900),
        ({"x-ratelimit-limit": "500", "x-ratelimit-remaining": "0"}, 900),
        ({"x-ratelimit-remaining-tokens": "3", "x-ratelimit-reset-tokens": "9999d"}, 60),
        ({"x-ratelimit-remaining-hour": "0"}, 0),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "30d"}, 0),
        ({"x-ratelimit-remaining": "-1", "x-ratelimit-reset": "500"}, 0),
        ({"x-ratelimit-remaining": "nan", "x-ratelimit-reset": "500"}, 0),
        ({"ratelimit-output-tokens-remaining": "3", "ratelimit-output-tokens-reset": "500"}, 0),
    ],
    ids=str,
)
def test_a_header_that_never_changes_cannot_stop_deliveries(headers, gap):
    rig = with_tokens([10, 10], rate="10/s, 500/day", cost_rate="90000/min")
    rig.api.answer = lambda call: answer(200, **headers)
    rig.play()
    assert times(rig)[1] == pytest.approx(gap, abs=1)


def test_resume_forgets_what_the_headers_said():
    rig = ProcessorRig(rate="10/s, 500/day")
    rig.api.script(answer(200, x_ratelimit_remaining_day="0"))
    rig.send(1, 2)
    rig.clock.at(START + 30, lambda: control.resume(rig.store, rig.clock.now))
    rig.play(100)
    assert rig.delivered == [1, 2]


@pytest.mark.parametrize("kind", APIS)
@pytest.mark.parametrize(
    ("real", "seconds", "instances", "takes"),
    [
        ("1/s", 120, 1, 0.03),
        ("5/s", 60, 1, 0.03),
        ("10/s", 40, 2, 0.03),
        ("100/10s", 60, 4, 0.1),
        ("60/min", 120, 8, 0.2),
    ],
)
def test_at_twice_the_real_limit_most_of_it_is_used_and_few_calls_are_refused(
    kind, real, seconds, instances, takes
):
    result = too_fast(kind, real, seconds, concurrency=instances, takes=takes)
    assert result.share_of_limit >= 0.85
    assert result.share_refused < 0.05


@pytest.mark.parametrize(("kind", "real"), [("fixed window", "1/s"), ("sliding window", "2/s")])
@pytest.mark.parametrize("seed", range(3))
def test_turns_that_are_reserved_far_ahead_do_not_mislead_the_slow_down(kind, real, seed):
    result = too_fast(kind, real, 120, concurrency=8, takes=0.2, seed=seed)
    assert result.share_of_limit >= 0.85


def test_a_rate_that_is_ten_times_too_high_finds_the_limit_too():
    result = too_fast("token bucket", "5/s", 90, times=10, concurrency=4)
    assert result.share_of_limit >= 0.85
    assert result.share_refused < 0.05


@pytest.mark.parametrize(("share", "status"), [(1, 429), (0.5, 429), (0.1, 429), (1, 503)])
def test_the_pace_is_back_within_four_minutes_of_a_bad_minute(share, status):
    def flaky(call):
        return status if 10 < call.at - START < 70 and rig.random.random() < share else 200

    rig = ProcessorRig(rate="3/s", concurrency=2)
    rig.api.answer = flaky
    assert accepted(play_for(rig, 330, 1000), 310, 330) >= 59


def test_throttles_that_do_not_depend_on_the_pace_leave_most_of_it():
    rig = ProcessorRig(rate="1/s")
    rig.api.answer = lambda call: 429 if rig.random.random() < 0.05 else 200
    assert accepted(play_for(rig, 1000, 1000), 600, 1000) > 0.8 * 400


def test_a_job_that_is_always_throttled_hardly_slows_the_others():
    rig = ProcessorRig(rate="5/s")
    rig.api.answer = lambda call: 429 if call.data == 0 else 200
    for job in range(1, 600):
        rig.clock.at(START + job / 5, lambda job=job: rig.send(*[job, 0][: 1 + (job == 20)]))
    rig.clock.sleep(1)
    rig.play(125)
    assert refused(rig) >= 4
    assert len(rig.delivered) == 599


def test_status_shows_the_slow_down_and_resume_lifts_it():
    rig = timed_rig(rate="10/s")
    enforce(rig, TokenBucket(Limit(5, 1), rig.random))
    rig.send(*range(60))
    rig.play()
    assert state_of(rig).slowed_to == pytest.approx(5, rel=0.1)
    control.resume(rig.store, rig.clock.now)
    assert state_of(rig).slowed_to is None

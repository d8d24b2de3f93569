"""The benchmarks' baselines are as good as the real thing, and sleeping is billed."""

from dataclasses import replace
from random import Random

import pytest

from bench import policies, scaling
from bench.baselines import WildcardOnOk
from bench.job_costs import GIGABYTES, first_paused_day, million_jobs
from bench.policies import Sample
from bench.prices import GB_SECOND, INVOCATION, SQS_CALL, WRITE
from tests.simulation.world import FAULTY


def test_a_wildcard_on_ok_with_retries_leaves_nothing_stale():
    for seed in range(20):
        world = WildcardOnOk(Random(seed), replace(FAULTY, lost_wake=0))
        for number in range(30):
            world.plan_write(10 * number, f"{number}.html", "new")
        world.play(1200)
        assert world.stale_urls() == []


def test_target_tracking_resizes_as_in_the_example_in_the_aws_guide():
    assert policies.target_tracking(100)([Sample(1500, 0, 10)] * 16, 10) == 15


def test_target_tracking_scales_in_only_after_a_quarter_of_an_hour_and_when_warm():
    policy, busy, idle = policies.target_tracking(100), Sample(1000, 0, 10), Sample(150, 0, 10)
    assert policy([busy, *[idle] * 15], 10) == 10
    assert policy([busy, *[idle] * 16], 10) == 2
    assert policy([busy, *[idle] * 16], 12) == 12


def test_target_tracking_sheds_the_workers_that_the_scaler_holds_under_a_trickle():
    arrivals = scaling.WORKLOADS["Burst and trickle"]
    tracked = scaling.simulate(policies.target_tracking(3000), arrivals)
    assert tracked.worker_hours < scaling.simulate(scaling.scaler(), arrivals).worker_hours / 2


def test_a_slow_backlog_is_billed_for_two_sleeping_instances():
    usage, seconds = million_jobs("58/min", 1, jobs=200)
    assert seconds == pytest.approx(1e6 / 58 * 60, rel=0.01)
    assert usage[GB_SECOND] == pytest.approx(2 * GIGABYTES * seconds, rel=0.05)


def test_a_trickle_is_billed_for_a_send_a_receive_and_a_delete_and_for_no_sleep():
    usage, seconds = million_jobs("58/min", 1, jobs=20, gap=2)
    assert usage[SQS_CALL] == pytest.approx(3e6)
    assert usage[GB_SECOND] < GIGABYTES * seconds / 5


def test_a_paused_job_is_billed_each_time_that_it_is_received():
    usage = first_paused_day(1)
    assert usage[INVOCATION] > 48
    assert usage[SQS_CALL] == 2 * usage[INVOCATION]
    assert usage[WRITE] == 0

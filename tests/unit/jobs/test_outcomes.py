from sluice.jobs import outcomes


def test_the_shortest_deferrals_still_outlast_a_jobs_life():
    waits = [outcomes.deferral(outcomes.Wait(""), n, 1.0) for n in range(1, outcomes.MAX_RECEIVES)]
    assert sum(waits) > outcomes.MAX_AGE

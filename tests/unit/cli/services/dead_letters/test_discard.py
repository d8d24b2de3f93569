from sluice_cli.services.dead_letters.discard import plan_discard, run_discard
from sluice_cli.services.progress import Advanced


def test_only_the_letters_that_the_plan_showed_are_deleted(rig, service):
    plan, events = plan_discard(service, rig.groups[0].id), []
    assert plan.group.count == 2
    rig.redrive("c")
    rig.round()
    assert rig.counts == [3]
    assert run_discard(service, plan, events.append) == 2
    assert events[-1] == Advanced("Discarding", 2, 2)
    assert rig.counts == [1]

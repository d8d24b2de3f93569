import pytest

from sluice.ports import SluiceError
from sluice_cli.services import deliveries
from sluice_cli.services.status import read_parts


def processor_state(stack):
    return next(part.state for part in read_parts(stack) if part.name == "processor")


def test_resume_ends_a_pause_and_returns_what_was_left_of_it(aws, stack):
    aws.answer = lambda _: (429, {"Retry-After": "3600"})
    aws.send("jobs", "a", "{}")
    aws.process()
    assert processor_state(stack).paused_for > 3000
    assert deliveries.resume(stack).seconds_left > 3000
    assert processor_state(stack).paused_for == 0
    assert deliveries.resume(stack) == deliveries.Resumed(0, is_paused_by_setting=False)


@pytest.mark.parametrize("text", ["true", "banana"])
def test_resume_says_when_a_setting_still_stops_the_processor(aws, stack, text):
    aws.configure("processor", paused=text)
    assert deliveries.resume(stack).is_paused_by_setting


def test_a_job_is_skipped_only_when_the_plan_is_run(failing, stack):
    rig = failing(fifo=True)
    job = deliveries.plan_skip(stack)
    assert job.message_id == rig.queue.history[0].id
    assert not deliveries.plan_skip(stack).will_be_skipped
    deliveries.run_skip(stack, job)
    assert deliveries.plan_skip(stack).will_be_skipped


def test_a_standard_queue_has_no_job_to_skip(failing, stack):
    failing(fifo=False)
    assert processor_state(stack).blocking_job is None
    with pytest.raises(SluiceError, match="not FIFO"):
        deliveries.plan_skip(stack)

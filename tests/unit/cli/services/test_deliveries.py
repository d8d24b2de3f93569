import pytest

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

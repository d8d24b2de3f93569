import boto3

from sluice_cli.services.status import read_parts


def parts_of(stack):
    return {part.name: part for part in read_parts(stack)}


def test_each_part_has_its_state(aws, stack):
    aws.send("jobs", "a", "{}")
    parts = parts_of(stack)
    assert list(parts) == ["invalidator", "processor", "inspector", "watchdog", "scaler"]
    assert parts["invalidator"].state.latest == {"E1": None, "E2": None}
    assert parts["processor"].state.depth.visible == 1
    assert parts["processor"].state.calls_a_minute == 6000
    assert parts["processor"].state.seconds_to_clear == 0.01
    assert parts["inspector"].state.letters == 0
    assert [queue.health for queue in parts["watchdog"].state.queues] == ["healthy", "healthy"]
    assert parts["scaler"].state.workers is None


def test_a_part_with_a_bad_setting_is_still_described(aws, stack):
    aws.configure("processor", rate="fast")
    processor = parts_of(stack)["processor"]
    assert processor.bad_settings == ["rate"]
    assert processor.state.calls_a_minute is None
    assert processor.state.depth.total == 0


def test_a_part_that_cannot_be_read_does_not_stop_the_others(stack):
    boto3.client("dynamodb").delete_table(TableName="processor")
    parts = parts_of(stack)
    assert [name for name, part in parts.items() if part.error] == ["processor"]
    assert parts["processor"].state is None

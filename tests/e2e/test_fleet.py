import json
import time

from sluice.aws.queues import arn_of
from sluice.aws.targets import Queues
from sluice.ports import Outgoing
from sluice_cli.local import fleet, sam
from tests.support.stacks import admin_inbox, put_settings
from tests.support.waiting import eventually


def test_a_stuck_queue_a_paused_processor_and_a_group_at_its_maximum(emulator, built):
    session, overrides = emulator.session, fleet.prepare(emulator.session)
    put_settings(emulator, "fleet", "watchdog", dead_after="1s", stuck_after="1s")
    put_settings(emulator, "fleet", "processor", url="https://127.0.0.1:1", rate="1/s", paused="on")
    put_settings(emulator, "fleet", "scaler", steps="0:0, 1:2, 20:16", release_after="0s")
    stack = sam.deploy(emulator, built, "fleet", "--parameter-overrides", *overrides)
    admins, heard = admin_inbox(stack), []
    queues, arn = Queues(session.client("sqs")), arn_of(session, fleet.QUEUE)
    queue, jobs = queues.queue(arn), arn_of(session, stack.output("JobQueueUrl"))

    def hears(words):
        heard.extend(
            json.loads(m.body)["Subject"] for m in admins.receive(wait=0, visibility_timeout=600)
        )
        return any(words in subject for subject in heard)

    queues.queue(jobs).send("1", {})
    queue.send_many([Outgoing(str(number)) for number in range(25)])
    queue.poll(0, 600, 1)
    session.client("cloudwatch").put_metric_data(
        Namespace="AWS/SQS",
        MetricData=[
            {
                "MetricName": "NumberOfMessagesDeleted",
                "Dimensions": [{"Name": "QueueName", "Value": fleet.QUEUE}],
                "Timestamp": time.time() - 60,
                "Value": 0,
            }
        ],
    )
    eventually(lambda: stack.run_round("Watchdog") and hears("is not shrinking"), "a notice")
    assert stack.run_round("Watchdog")["queues"][jobs] == "held back"
    assert eventually(lambda: stack.run_round("Scaler")["workers"], "the scaler") == 12
    eventually(lambda: hears("held back by its maximum"), "a notice")

    session.client("sqs").purge_queue(QueueUrl=queue.url)
    eventually(lambda: stack.run_round("Scaler")["workers"] == 0, "the release")
    eventually(lambda: stack.run_round("Watchdog") and hears("Resolved: The backlog"), "an end")
    assert sum("backlog of" in subject for subject in heard) == 2

"""A backlog with no consumer: the watchdog tells, the scaler holds, and a worker drains it."""

import json
from threading import Event

from boto3 import Session

from sluice import Job, work
from sluice.aws.autoscaling import AutoScalingGroup
from sluice.aws.calls import CONFIG
from sluice.aws.queues import arn_of
from sluice.aws.targets import Queues
from sluice.ports import Outgoing
from sluice_cli.commands.terminal import say
from sluice_cli.local.api import LocalApi
from sluice_cli.local.emulator import wait_until
from sluice_cli.services.stack import Stack

QUEUE, GROUP, JOBS = "renders", "render-workers", 25
SETTINGS = {
    "watchdog/dead_after": f"{QUEUE}=2s",
    "scaler/steps": "0:1, 10:4, 20:8",
    "scaler/release_after": "2s",
}


def prepare(session: Session) -> list[str]:
    """Makes a user's own queue and group. Returns the parameters that name them."""
    sqs, scaling = (
        session.client("sqs", config=CONFIG),
        session.client("autoscaling", config=CONFIG),
    )
    for name in (QUEUE, f"{QUEUE}-dlq"):
        sqs.create_queue(QueueName=name)
    scaling.create_auto_scaling_group(
        AutoScalingGroupName=GROUP, MinSize=0, MaxSize=12, DesiredCapacity=1
    )
    arn = arn_of(session, QUEUE)
    return [f"WatchedQueueArns={arn}", f"ScalerQueueArn={arn}", f"AutoScalingGroupName={GROUP}"]


def play(stack: Stack, chat: LocalApi) -> None:
    session, heard = stack.session, len(chat.calls)
    queue = Queues(session.client("sqs", config=CONFIG)).queue(arn_of(session, QUEUE))
    group = AutoScalingGroup(session.client("autoscaling", config=CONFIG), GROUP)

    def show_size() -> None:
        wait_until(lambda: stack.run_round("Scaler")["workers"], "the scaler", 90)
        workers = group.size().desired
        say(f"  Backlog {queue.depth().total:2}, workers {'█' * workers} {workers}")

    def show_notice(number: int) -> None:
        wait_until(lambda: stack.run_round("Watchdog") and chat.calls[number:], "a notice", 90)
        say(f"  │ {json.loads(chat.calls[number].body)['title']}")

    say()
    say(f"{JOBS} jobs for workers of your own, with the steps {SETTINGS['scaler/steps']}", "bold")
    say("The emulator's group starts no machines, so one worker runs here.", "dim")
    queue.send_many([Outgoing(str(number)) for number in range(JOBS)])
    show_notice(heard)
    show_size()
    done: list[Job] = []
    stop = Event()

    def render(job: Job) -> None:
        done.append(job)
        if len(done) % 10 == 2:  # The first of a batch: the ones before are deleted.
            show_size()
        if len(done) == JOBS:
            stop.set()

    work(QUEUE, render, dead_letter_queue=f"{QUEUE}-dlq", session=session, stop=stop)
    if len(done) < JOBS:  # The worker took the signal that was meant for the demo.
        raise KeyboardInterrupt
    show_notice(heard + 1)
    wait_until(lambda: stack.run_round("Scaler")["workers"] == 1, "the release", 90)
    show_size()
    say("The group kept its size until the queue was empty.", "green")

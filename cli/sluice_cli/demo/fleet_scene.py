"""A backlog with no consumer: the watchdog reports it, the scaler adds workers, and it drains."""

import json
from threading import Event

from sluice import Job, work
from sluice.aws.autoscaling import AutoScalingGroup
from sluice.aws.calls import CONFIG
from sluice.aws.queues import arn_of
from sluice.aws.targets import Queues
from sluice.ports import Outgoing
from sluice_cli.local.api import LocalApi
from sluice_cli.local.emulator import wait_until
from sluice_cli.local.fleet import DEAD_LETTER_QUEUE, GROUP, QUEUE, SETTINGS
from sluice_cli.services.stack import Stack
from sluice_cli.terminal import say

JOBS = 25


def play(stack: Stack, chat: LocalApi) -> None:
    session, earlier_notices = stack.session, len(chat.calls)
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
    show_notice(earlier_notices)
    show_size()
    done: list[Job] = []
    stop = Event()

    def render(job: Job) -> None:
        done.append(job)
        if len(done) % 10 == 2:  # This job starts a batch, so the earlier jobs have been deleted.
            show_size()
        if len(done) == JOBS:
            stop.set()

    work(QUEUE, render, dead_letter_queue=DEAD_LETTER_QUEUE, session=session, stop=stop)
    if len(done) < JOBS:  # The worker caught a signal that was meant to stop the demo.
        raise KeyboardInterrupt
    show_notice(earlier_notices + 1)
    wait_until(lambda: stack.run_round("Scaler")["workers"] == 1, "the release", 90)
    show_size()
    say("The group kept its size until the queue was empty.", "green")

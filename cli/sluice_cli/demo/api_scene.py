"""Ten uploads at once, for an API that takes one call at a time and sometimes fails."""

import json

from sluice.aws.calls import CONFIG
from sluice.ports import Depth, SluiceError
from sluice_cli.local.api import Call, LocalApi
from sluice_cli.local.emulator import wait_until
from sluice_cli.services.stack import Stack
from sluice_cli.terminal import counted, say, step

UPLOADS = 10
RATE = "2/s"
COLUMNS_A_SECOND = 5
REMARKS = {429: "every instance waits 2 s", 503: "this job is tried again later"}


def settings(api: LocalApi) -> dict[str, str]:
    return {"processor/url": api.url, "processor/rate": RATE, "processor/retry_delay": "2s"}


def play(stack: Stack, api: LocalApi) -> None:
    s3 = stack.session.client("s3", config=CONFIG)
    say()
    say(f"{UPLOADS} uploads at once, for an API that takes one call at a time, at {RATE}", "bold")
    for number in range(1, UPLOADS + 1):
        s3.put_object(
            Bucket=stack.output("InboxBucketName"),
            Key=f"order-{number:02}.json",
            Body=json.dumps({"order": number}),
            ContentType="application/json",
        )
    with step("S3 → SQS → Lambda → the API"):
        wait_until(lambda: len(api.accepted()) >= UPLOADS, "the deliveries", 180)
        queue = stack.queue(stack.output("JobQueueUrl"))
        wait_until(lambda: queue.depth() == Depth(0, 0), "an empty queue", 60)
    for call in api.calls:
        _show(call, api.calls[0].began_at)

    delivered = {call.body for call in api.accepted()}
    letters = stack.queue(stack.output("DeadLetterQueueUrl")).depth().visible
    at_once = 1 + max(call.others_in_flight for call in api.calls)
    summary = (
        f"{counted(len(delivered), 'job')} delivered in {counted(len(api.calls), 'call')}, "
        f"at most {at_once} at a time, with {counted(letters, 'dead letter')}."
    )
    if (len(delivered), len(api.accepted()), at_once, letters) != (UPLOADS, UPLOADS, 1, 0):
        raise SluiceError(summary)
    say(summary, "green")


def _show(call: Call, start: float) -> None:
    offset, length = call.began_at - start, (call.ended_at or call.began_at) - call.began_at
    bar = " " * round(offset * COLUMNS_A_SECOND) + "█" * max(round(length * COLUMNS_A_SECOND), 1)
    line = f"{offset:5.1f} s  {call.headers['X-Sluice-Key']}  {call.status}  {bar}"
    say(f"{line} {REMARKS.get(call.status, '')}".rstrip(), "yellow" if call.status != 200 else "")

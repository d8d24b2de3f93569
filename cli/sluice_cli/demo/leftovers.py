"""Leaves a kept stack as it might be on a working day, so that the console has something to show.

Nothing is left running against the API, which stays free for the user's own experiments.
"""

import json
import time
import uuid
from collections.abc import Iterator

from sluice.aws.calls import CONFIG
from sluice.aws.queues import arn_of
from sluice.aws.ssm import CACHE_SECONDS
from sluice.aws.targets import Queues
from sluice.ports import Attribute, Depth, Outgoing
from sluice.processor.uploads.state import UploadReport
from sluice_cli.local.emulator import wait_until
from sluice_cli.local.fleet import DEAD_LETTER_QUEUE, QUEUE
from sluice_cli.services import settings
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.stack import Stack
from sluice_cli.services.status import WatchdogState, read_part
from sluice_cli.services.uploads.service import UploadService

WAITING_RENDERS = 14
# Each has the number of letters, the exception, its message, and the frames of its trace.
RENDER_FAILURES = [
    (
        23,
        "System.Collections.Generic.KeyNotFoundException",
        "The given key 'sv-SE' was not present in the dictionary.",
        [
            "System.Collections.Generic.Dictionary`2.get_Item(TKey key)",
            "Shop.Invoices.Templates.For(String locale) in /src/Invoices/Templates.cs:line 41",
            "Shop.Invoices.Renderer.Render(Invoice invoice) in /src/Invoices/Renderer.cs:line 88",
        ],
    ),
    (
        6,
        "System.TimeoutException",
        "The request to the font service timed out after 30 seconds.",
        [
            "Shop.Invoices.Fonts.Load(String family) in /src/Invoices/Fonts.cs:line 27",
            "Shop.Invoices.Renderer.Render(Invoice invoice) in /src/Invoices/Renderer.cs:line 95",
        ],
    ),
]


def prepare(stack: Stack) -> float:
    """Ends the demo's quick retries, so that some letters wait. Returns when that takes effect."""
    settings.unset(stack, settings.find_in("inspector", "retry_delay"))
    return time.time() + CACHE_SECONDS


def leave(stack: Stack, prepared_at: float) -> None:
    queues = Queues(stack.session.client("sqs", config=CONFIG))
    renders, dead = (queues.queue(arn_of(stack.session, q)) for q in (QUEUE, DEAD_LETTER_QUEUE))
    renders.send_many([Outgoing(str(number)) for number in range(WAITING_RENDERS)])
    failed_rows = _leave_uploads(stack)
    time.sleep(max(prepared_at - time.time(), 0))
    dead.send_many(letters := list(_failed_renders()))

    def is_noticed() -> bool:
        for function in ("Inspector", "Watchdog", "Scaler"):
            stack.run_round(function)
        watchdog = read_part(stack, "watchdog").state
        collected = sum(group.count for group in DeadLetterService.of(stack).groups())
        is_reported = isinstance(watchdog, WatchdogState) and any(q.since for q in watchdog.queues)
        return is_reported and collected >= len(letters) + failed_rows

    wait_until(is_noticed, "the inspector and the watchdog", 120)


def _leave_uploads(stack: Stack) -> int:
    """Leaves one that has finished and one that is paused. Returns how many rows failed."""
    s3, uploads = stack.session.client("s3", config=CONFIG), UploadService.of(stack)

    def upload(key: str, rows: list[str]) -> UploadReport:
        text = "\n".join(["Order,Product,Quantity,Email", *rows])
        s3.put_object(Bucket=stack.output("InboxBucketName"), Key=key, Body=text)
        return wait_until(lambda: [e for e in uploads.of_key(key) if e.delivered], key, 120)[0]

    upload("web-shop/orders-week-12.csv", [_order(number) for number in range(30_001, 30_301)])
    rows = [f"{number},B-200,1,buyer{number}@example.com" for number in range(40_001, 45_001)]
    uploads.pause(upload("marketplace/backfill.csv", rows))
    wait_until(lambda: uploads.queue.depth() == Depth(0, 0), "an empty queue", 120)
    return uploads.find("web-shop/orders-week-12.csv").failed


def _order(number: int) -> str:
    product = "C-310" if number % 25 == 0 else "A-100"
    quantity = "two" if number % 97 == 0 else number % 4 + 1
    return f"{number},{product},{quantity},buyer{number}@example.com"


def _failed_renders() -> Iterator[Outgoing]:
    """As MassTransit moves them to an error queue."""
    invoice = 7000
    for count, exception, message, frames in RENDER_FAILURES:
        fault = {
            "MT-Fault-ExceptionType": exception,
            "MT-Fault-Message": message,
            "MT-Fault-StackTrace": "\n".join(f"   at {frame}" for frame in frames),
            "MT-Fault-InputAddress": f"amazonsqs://local/{QUEUE}",
        }
        for _ in range(count):
            invoice += 1
            job = {
                "invoice": f"INV-{invoice}",
                "locale": "sv-SE" if "sv-SE" in message else "en-GB",
                "total": {"amount": 1250 + 35 * (invoice % 40), "currency": "EUR"},
                "customer": {"id": invoice - 6500, "email": f"buyer{invoice}@example.com"},
            }
            body = {
                "messageId": str(uuid.uuid4()),
                "messageType": ["urn:message:Shop.Invoices:RenderInvoice"],
                "message": job,
            }
            yield Outgoing(json.dumps(body), {n: Attribute("String", v) for n, v in fault.items()})

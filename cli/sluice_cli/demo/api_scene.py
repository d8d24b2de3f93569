"""A CSV file with a few bad rows, for an API that takes batches and answers for each item."""

import json

from sluice.aws.calls import CONFIG
from sluice.ports import Depth, Message, Queue, SluiceError
from sluice_cli import upload_text
from sluice_cli.demo.dlq_scene import holding_off_the_inspector
from sluice_cli.demo.vendor import BATCH_SIZE, LOCKED_ORDER, Vendor
from sluice_cli.local.api import Call, LocalApi
from sluice_cli.local.emulator import wait_until
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.stack import Stack, StackOptions
from sluice_cli.services.uploads.service import UploadService
from sluice_cli.services.uploads.views import show_upload
from sluice_cli.terminal import counted, say, step

FILE = "orders.csv"
ORDERS = range(1001, 2001)
BAD_ROWS = {1017: "A-100,n/a", 1404: "A100,1", 1850: "Z-9,2"}
RATE = "2/s"
COLUMNS_A_SECOND = 4

# docs/csv-to-a-vendor.md explains these.
MAPPING = {
    "processor/payload": "rows",
    "processor/body": (
        '{"id": $number(Order), "item": {"sku": Product, "quantity": $number(Quantity)}}'
    ),
    "processor/batch_size": str(BATCH_SIZE),
    "processor/batch_body": '{"orders": items}',
    "processor/item_errors": (
        'body.results#$i[status >= 400].{"index": $i, "error": error, "retry": status >= 500}'
    ),
    "processor/item_count": "$count(body.results)",
}


def settings(api: LocalApi) -> dict[str, str]:
    pace = {"processor/rate": RATE, "processor/retry_delay": "2s"}
    return {"processor/url": api.url} | pace | MAPPING


def orders_csv() -> str:
    rows = (f"{order},{BAD_ROWS.get(order, f'A-100,{order % 5 + 1}')}\n" for order in ORDERS)
    return "Order,Product,Quantity\n" + "".join(rows)


def play(stack: Stack, api: LocalApi, vendor: Vendor, chat: LocalApi) -> None:
    s3 = stack.session.client("s3", config=CONFIG)
    jobs = stack.queue(stack.output("JobQueueUrl"))
    good = [order for order in ORDERS if order not in BAD_ROWS]
    say()
    say(
        f"A CSV of {len(ORDERS):,} rows, for an API that takes {BATCH_SIZE} in a call, at {RATE}",
        "bold",
    )
    with holding_off_the_inspector(DeadLetterService.of(stack)):
        s3.put_object(Bucket=stack.output("InboxBucketName"), Key=FILE, Body=orders_csv())
        with step("S3 → SQS → Lambda → the API"):
            wait_until(lambda: len(vendor.stored) >= len(good), "the deliveries", 120)
            wait_until(lambda: jobs.depth() == Depth(0, 0), "an empty queue", 60)
            wait_until(lambda: chat.calls, "the upload's summary", 60)
        letters = _take_all(stack.queue(stack.output("DeadLetterQueueUrl")))
    for call in api.calls:
        _show_call(call, api.calls[0].began_at)
    say(f"  │ {json.loads(chat.calls[0].body)['title']}")
    _show_report(UploadService.of(stack), stack)

    at_once = 1 + max(call.others_in_flight for call in api.calls)
    summary = (
        f"{counted(len(vendor.stored), 'row')} delivered in {counted(len(api.calls), 'call')}, "
        f"at most {at_once} at a time, with {counted(len(letters), 'dead letter')}."
    )
    if (sorted(vendor.stored), at_once, len(letters)) != (good, 1, len(BAD_ROWS)):
        raise SluiceError(summary)
    say(summary, "green")
    say("The demo discards these letters. The next scene shows what happens to others.", "dim")


def _take_all(queue: Queue) -> list[Message]:
    letters: list[Message] = []
    while more := queue.receive(wait=0, visibility_timeout=60):
        letters += more
    queue.delete([letter.receipt for letter in letters])
    return letters


def _show_call(call: Call, start: float) -> None:
    offset, length = call.began_at - start, (call.ended_at or call.began_at) - call.began_at
    bar = " " * round(offset * COLUMNS_A_SECOND) + "█" * max(round(length * COLUMNS_A_SECOND), 1)
    orders = [order["id"] for order in json.loads(call.body)["orders"]]
    remarks = {
        "every instance waits 2 s": call.status == 429,
        "a locked order is sent again": orders == [LOCKED_ORDER],
        "one order is locked": LOCKED_ORDER in orders,
        "one order is refused": call.status == 207,
    }
    remark = next((text for text, applies in remarks.items() if applies), "")
    line = f"{offset:5.1f} s  {counted(len(orders), 'row'):>8}  {call.status}  {bar} {remark}"
    say(line.rstrip(), "yellow" if call.status != 200 else "")


def _show_report(service: UploadService, stack: Stack) -> None:
    say(f"$ sluice upload show {FILE}", "bold")
    view = show_upload(service, service.find(FILE))
    for line in upload_text.describe(view, StackOptions(stack.name)):
        say(f"  {line}")
    counts = view.report.state, view.report.delivered, view.report.failed
    if counts != ("finished", len(ORDERS) - len(BAD_ROWS), len(BAD_ROWS)):
        raise SluiceError("The upload's report does not match what the API received.")

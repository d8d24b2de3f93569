"""Jobs fail in two ways. One notice reports both, and the letters are then retried."""

import json

from sluice.inspector.state import ROUND_LEASE
from sluice.lease import Lease
from sluice.ports import Depth, Outgoing, SluiceError
from sluice_cli.demo.vendor import Vendor
from sluice_cli.local.api import LocalApi
from sluice_cli.local.emulator import wait_until
from sluice_cli.services.dead_letters.retry import plan_retry, run_retry
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.stack import Stack
from sluice_cli.terminal import counted, say, step

PRODUCTS = ["NEW", "BULKY", "A-100", "NEW", "BULKY", "NEW", "A-100"]
REJECTED, DELAYED = PRODUCTS.count("NEW"), PRODUCTS.count("BULKY")


def settings(chat: LocalApi) -> dict[str, str]:
    return {
        "processor/max_attempts": "2",
        "inspector/retry_delay": "3s",
        "notifier/urls": chat.url.replace("http://", "json://"),
    }


def play(stack: Stack, vendor: Vendor, chat: LocalApi) -> None:
    jobs = stack.queue(stack.output("JobQueueUrl"))
    service, expected = DeadLetterService.of(stack), len(vendor.stored) + len(PRODUCTS)
    earlier = len(chat.calls)
    say()
    say(
        f"{len(PRODUCTS)} jobs: the API rejects {REJECTED}, and fails {DELAYED} for a while", "bold"
    )
    say("The inspector runs each minute. The demo invokes it directly, to save time.", "dim")
    orders = [
        {"Order": order, "Product": product, "Quantity": 1, "Email": f"buyer{order}@example.com"}
        for order, product in enumerate(PRODUCTS, start=2001)
    ]
    with holding_off_the_inspector(service):
        jobs.send_many([Outgoing(json.dumps(order)) for order in orders])
        with step("The processor gives up on them"):
            wait_until(lambda: jobs.depth() == Depth(0, 0), "an empty queue", 120)
        vendor.is_warehouse_up = True
    with step("Dead letters → inspector → SNS → notifier → a chat channel"):
        wait_until(lambda: stack.run_round("Inspector") and chat.calls[earlier:], "a notice", 120)
    for line in json.loads(chat.calls[earlier].body)["message"].splitlines():
        say(f"  │ {line}")

    with step(f"The {DELAYED} with a transient cause are retried automatically"):
        waiting = expected - REJECTED
        wait_until(
            lambda: stack.run_round("Inspector") and len(vendor.stored) >= waiting,
            "the retries",
            120,
        )
    vendor.knows_new_product = True
    say("The vendor adds the product. $ sluice dlq retry --all", "bold")
    result = run_retry(service, plan_retry(service), rate=10)
    if result.problems:
        raise SluiceError(" ".join(result.problems))
    say(f"Retried {counted(result.retried, 'letter')}.")
    wait_until(lambda: len(vendor.stored) >= expected, "the last deliveries", 60)
    notices = len(chat.calls) - earlier
    if (len(vendor.stored), notices, service.groups()) != (expected, 1, []):
        raise SluiceError(f"There were {notices} notices, and letters may be left.")
    say(f"All {len(PRODUCTS)} jobs delivered, after 1 notice, with no letter left.", "green")


def holding_off_the_inspector(service: DeadLetterService) -> Lease:
    """A scheduled round in the middle of a scene would send a notice about part of its letters."""
    index, clock = service.ports.index, service.ports.clock
    return wait_until(lambda: Lease.take(index, ROUND_LEASE, clock), "the inspector", 120)

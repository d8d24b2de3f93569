"""Jobs fail in two ways: one notice, retries that need nobody, and one command for the rest."""

import json

from sluice.aws.calls import CONFIG
from sluice.aws.sqs import SqsQueue
from sluice.lease import Lease
from sluice.ports import Depth, Outgoing, SluiceError
from sluice_cli.commands.terminal import say, step
from sluice_cli.demo.vendor import Vendor
from sluice_cli.local.api import LocalApi
from sluice_cli.local.emulator import wait_until
from sluice_cli.services.dead_letters import changes
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.stack import Stack

PRODUCTS = ["NEW", "BULKY", "A-100", "NEW", "BULKY", "NEW", "A-100"]
REJECTED, DELAYED = PRODUCTS.count("NEW"), PRODUCTS.count("BULKY")


def settings(chat: LocalApi) -> dict[str, str]:
    return {
        "processor/max_attempts": "2",
        "inspector/retry_delay": "3s",
        "notifier/urls": chat.url.replace("http://", "json://"),
    }


def play(stack: Stack, api: LocalApi, vendor: Vendor, chat: LocalApi) -> None:
    jobs = SqsQueue(stack.session.client("sqs", config=CONFIG), stack.output("JobQueueUrl"))
    office, expected = DeadLetterService.of(stack), len(api.accepted()) + len(PRODUCTS)
    say()
    say(
        f"{len(PRODUCTS)} jobs: the API rejects {REJECTED}, and fails {DELAYED} for a while", "bold"
    )
    say("The inspector runs each minute. Here it is invoked, to save the wait.", "dim")
    orders = [
        {"order": 2001 + number, "product": product, "email": f"buyer{number}@example.com"}
        for number, product in enumerate(PRODUCTS)
    ]
    with _between_rounds(office):
        jobs.send_many([Outgoing(json.dumps(order)) for order in orders])
        with step("The processor gives up on them"):
            wait_until(lambda: jobs.depth() == Depth(0, 0), "an empty queue", 120)
        vendor.has_warehouse = True
    with step("Dead letters → inspector → SNS → notifier → a chat channel"):
        wait_until(lambda: stack.run_round("Inspector") and chat.calls, "a notice", 120)
    for line in json.loads(chat.calls[0].body)["message"].splitlines():
        say(f"  │ {line}")

    with step(f"The {DELAYED} that failed with 503 go back by themselves"):
        waiting = expected - REJECTED
        wait_until(
            lambda: stack.run_round("Inspector") and len(api.accepted()) >= waiting,
            "the retries",
            120,
        )
    vendor.knows_new_product = True
    say("The vendor adds the product. $ sluice dlq retry --all", "bold")
    changes.retry(office, None, None, None, 10, dry_run=False, as_json=False)
    wait_until(lambda: len(api.accepted()) >= expected, "the last deliveries", 60)
    if (len(api.accepted()), len(chat.calls), office.groups()) != (expected, 1, []):
        raise SluiceError(f"There were {len(chat.calls)} notices, and letters may be left.")
    say(f"All {len(PRODUCTS)} jobs delivered, after 1 notice, with no letter left.", "green")


def _between_rounds(office: DeadLetterService) -> Lease:
    """A scheduled round could otherwise fall between the two failures, and tell of each."""
    index, clock = office.ports.index, office.ports.clock
    return wait_until(lambda: Lease.take(index, "inspector", clock), "the inspector", 120)

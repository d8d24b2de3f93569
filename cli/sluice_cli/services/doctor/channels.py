"""Whether a notice would reach anyone."""

import shlex
import time
import uuid
from contextlib import suppress

from sluice.aws.calls import CONFIG
from sluice.aws.dynamodb import DynamoStore
from sluice.aws.sns import SnsTopic
from sluice.notices import ABOUT_NOTIFIER, Admins, Notice
from sluice.notifier.routing import channels_of
from sluice.notifier.settings import Settings
from sluice.notifier.status import accepted_by
from sluice.settings import BadSetting, load
from sluice_cli.commands.terminal import err, say
from sluice_cli.services import settings as config
from sluice_cli.services.doctor.findings import Finding, Findings
from sluice_cli.services.stack import Stack

WAIT_SECONDS = 45  # A channel that was just added takes 30 to be noticed.


def check(stack: Stack) -> Findings:
    pages = stack.session.client("sns", config=CONFIG).get_paginator("list_subscriptions_by_topic")
    topic = stack.output("AdminTopicArn")
    found = [each for page in pages.paginate(TopicArn=topic) for each in page["Subscriptions"]]
    has_reader, email = False, stack.parameters.get("AdminEmail", "")
    for each in found:
        if not each["SubscriptionArn"].startswith("arn:"):
            who = each["Endpoint"] if each["Protocol"].startswith("email") else each["Protocol"]
            yield Finding(
                f"The subscription of {who} is not confirmed, so it gets nothing.",
                "Follow the link in the email from AWS Notifications. The SNS console can send "
                "it again.",
            )
        elif not each["Endpoint"].endswith(f":{stack.output('NotifierName')}"):
            has_reader = True
    if email and email not in [each["Endpoint"] for each in found]:
        yield Finding(
            f"{email} is not subscribed. SNS drops a subscription that is never confirmed.",
            f"aws sns subscribe --topic-arn {topic} --protocol email "
            f"--notification-endpoint {shlex.quote(email)}",
        )
    if not (has_reader or _has_urls(stack)):
        yield Finding(
            "There is no notice channel, so nobody hears of a problem.",
            "Deploy with AdminEmail, or run: sluice config set notifier/urls",
        )


def _has_urls(stack: Stack) -> bool:
    with suppress(BadSetting):  # It is a finding of its own.
        return bool(
            channels_of(load(Settings, config.parameters_of(stack, "notifier")), "critical")
        )
    return False


def send_test(stack: Stack) -> Findings:
    """Critical, so that pagers get it too. Its key keeps a failure from being retried."""
    session, incident = stack.session, f"{ABOUT_NOTIFIER}/test-{uuid.uuid4().hex[:8]}"
    topic = SnsTopic(session.client("sns", config=CONFIG), stack.output("AdminTopicArn"))
    admins, notice = Admins(topic, stack.name), Notice("A test notice", "From `sluice doctor`.")
    table = stack.variables_of("Notifier")["TABLE_NAME"]
    store = DynamoStore(session.client("dynamodb", config=CONFIG), table)
    channels = channels_of(load(Settings, config.parameters_of(stack, "notifier")), "critical")

    message_id, give_up_at = admins.notify(notice, incident), time.monotonic() + WAIT_SECONDS
    waiting = list(channels)
    say("Published a test notice. Look for it in your email too.", to=err)
    try:
        while waiting and time.monotonic() < give_up_at:
            time.sleep(1)
            for channel in accepted_by(store, waiting, message_id):
                waiting.remove(channel)
                say(f"{channel.name} took it.", to=err)
    finally:
        admins.notify(
            Notice("Resolved: A test notice", "No action is needed."), incident, resolved=True
        )
    for channel in waiting:
        yield Finding(
            f"{channel.name} did not take the test notice.",
            "Check its URL. If you set it in the last minute, try again.",
        )

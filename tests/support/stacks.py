"""Helpers for the command line, and for stacks on the emulator."""

import json
import subprocess
import sys
from urllib.parse import urljoin

import requests

from sluice.aws.sqs import SqsQueue
from sluice.inspector.letter_index import LetterIndex
from sluice_cli.local import sam
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.stack import describe
from tests.support.samples import PROJECT, queue_arn
from tests.support.waiting import COMMAND_PATIENCE, PATIENCE


def deploy_preset(emulator, built, preset, stack_name, *overrides):
    """With the samconfig.toml that ships, which must give the stack this name."""
    options = ["--config-file", str(PROJECT / "samconfig.toml"), "--config-env", preset]
    options += ["--parameter-overrides", *overrides] if overrides else []
    sam.run(emulator, "deploy", "--template", str(built), *options)
    return describe(stack_name, emulator.session)


def put_settings(emulator, stack_name, part="invalidator", **texts):
    for name, text in texts.items():
        path = f"/sluice/{stack_name}/{part}/{name}"
        emulator.session.client("ssm").put_parameter(Name=path, Value=text, Type="String")


def sluice(*arguments, input=""):
    command = [sys.executable, "-m", "sluice_cli", *arguments]
    return subprocess.run(
        command, cwd=PROJECT, input=input, capture_output=True, text=True, timeout=COMMAND_PATIENCE
    )


def read_console(link, address):
    """Follows the link that `sluice ui` printed, and then reads one address."""
    with requests.Session() as browser:
        browser.get(link, timeout=PATIENCE).raise_for_status()
        (answer := browser.get(urljoin(link, address), timeout=PATIENCE)).raise_for_status()
    return answer.text


def dead_letter_service(ports):
    """The service over the fakes of an InspectorRig."""
    return DeadLetterService(ports, LetterIndex(ports.index, ports.clock), queue_arn)


def admin_inbox(stack):
    """A queue that gets what the admins get."""
    sqs, name = stack.session.client("sqs"), f"{stack.name}-admins"
    address = f"arn:aws:sqs:us-east-1:000000000000:{name}"
    grant = {"Principal": {"Service": "sns.amazonaws.com"}, "Action": "sqs:SendMessage"}
    policy = {"Statement": [{"Effect": "Allow", "Resource": address, **grant}]}
    url = sqs.create_queue(QueueName=name, Attributes={"Policy": json.dumps(policy)})["QueueUrl"]
    stack.session.client("sns").subscribe(
        TopicArn=stack.output("AdminTopicArn"), Protocol="sqs", Endpoint=address
    )
    return SqsQueue(sqs, url)

"""Deploys the stack that `sluice demo` and `sluice invoke` use, with every part switched on."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sluice.aws.calls import CONFIG
from sluice.aws.queues import arn_of
from sluice_cli.local import fleet, sam
from sluice_cli.local.emulator import Emulator
from sluice_cli.services.progress import Finished, OnProgress, Working
from sluice_cli.services.stack import Stack

STACK = "sluice-demo"


def deploy_stack(
    emulator: Emulator, project: Path, settings: Mapping[str, str], on_progress: OnProgress
) -> Stack:
    overrides = [
        *fleet.prepare(emulator.session),
        f"CollectedQueueArns={arn_of(emulator.session, fleet.DEAD_LETTER_QUEUE)}",
        f"RetryTargetArns={arn_of(emulator.session, fleet.QUEUE)}",
    ]
    put_settings(emulator, {**settings, **fleet.SETTINGS})
    with _timed("sam build", on_progress):
        built = sam.build(emulator, project / "template.yaml")
    with _timed("sam deploy", on_progress):
        return sam.deploy(emulator, built, STACK, "--parameter-overrides", *overrides)


def put_settings(emulator: Emulator, settings: Mapping[str, str]) -> None:
    ssm = emulator.session.client("ssm", config=CONFIG)
    for name, text in settings.items():
        ssm.put_parameter(Name=f"/sluice/{STACK}/{name}", Value=text, Type="String", Overwrite=True)


@contextmanager
def _timed(activity: str, on_progress: OnProgress) -> Iterator[None]:
    began = time.monotonic()
    on_progress(Working(activity))
    yield
    on_progress(Finished(activity, time.monotonic() - began))

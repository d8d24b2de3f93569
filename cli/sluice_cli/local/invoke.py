"""`sluice invoke`: a function's present source, run with one event against a local stack."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import boto3

from sluice.aws.calls import calling
from sluice.masking import masked_body
from sluice.ports import SluiceError
from sluice_cli.commands.terminal import err, say
from sluice_cli.demo import fleet_scene
from sluice_cli.demo.run import STACK, deploy_stack
from sluice_cli.local import samples
from sluice_cli.local.api import Answer, LocalApi, serving
from sluice_cli.local.emulator import Emulator
from sluice_cli.local.sandbox import local_endpoint, sealed
from sluice_cli.services.stack import FUNCTIONS, Stack, describe

HOOKS = {"BucketHook": "bucket_hook", "ConcurrencyHook": "concurrency_hook"}
FOLDERS = {name: name.lower() for name in FUNCTIONS} | HOOKS
MAX_EVENT_BYTES = 6 * 1024 * 1024  # Lambda
LONGEST = 900


def run(project: Path, typed: str, event_path: Path | None, stack_name: str | None) -> None:
    function, event = _function(typed), _event(event_path)
    with serving(lambda _: Answer()) as api, _local_stack(project, stack_name, api) as stack:
        variables = stack.variables_of(function) if function in FUNCTIONS else {}
        if "ResponseURL" in event:  # The local server stands in for CloudFormation too.
            event["ResponseURL"] = api.url
        if function == "ConcurrencyHook" and isinstance(event.get("ResourceProperties"), dict):
            event["ResourceProperties"]["FunctionName"] = stack.output("ProcessorName")
        paths = [project / "functions" / FOLDERS[function], project / "layers/sluice"]
        result = subprocess.run(
            [sys.executable, "-B", "-m", "sluice_cli.local.runtime", function, str(LONGEST)],
            input=json.dumps(event).encode(),
            env=os.environ | variables | {"PYTHONPATH": os.pathsep.join(map(str, paths))},
            check=False,
        )
        for call in api.calls:
            body = masked_body(call.body.decode(errors="replace"), 300)
            say(f"The local server received: {body}", to=err)
    if result.returncode:
        raise SluiceError(f"{function} failed.")


def _function(typed: str) -> str:
    plain = typed.lower().replace("_", "").replace("-", "")
    for name in FOLDERS:
        if name.lower() == plain:
            return name
    raise SluiceError(f"There is no function {typed!r}. Choose from: {', '.join(FOLDERS)}.")


def _event(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        data = file.read(MAX_EVENT_BYTES + 1)
    if len(data) > MAX_EVENT_BYTES:
        raise SluiceError(f"{path} is larger than Lambda allows, {MAX_EVENT_BYTES >> 20} MiB.")
    try:
        event = json.loads(data)
    except (RecursionError, ValueError) as error:
        raise SluiceError(f"{path} is not JSON: {error}") from None
    if not isinstance(event, dict):
        raise SluiceError(f"{path} must hold a JSON object.")
    return event


@contextmanager
def _local_stack(project: Path, name: str | None, api: LocalApi) -> Iterator[Stack]:
    if endpoint := local_endpoint(os.environ):
        environment = sealed(os.environ, endpoint)
        os.environ.clear()
        os.environ.update(environment)
        yield describe(name or STACK, boto3.Session())
        return
    if name:
        raise SluiceError("--stack needs a local stack: see `sluice demo --keep`.")
    say("No local stack is in use, so one is started for this call.", "dim", to=err)
    with Emulator() as emulator:
        settings = samples.settings_for(api.url) | {"processor/rate": "10/s"}
        with calling("prepare the local stack"), redirect_stdout(sys.stderr):
            overrides = fleet_scene.prepare(emulator.session)
            samples.add_buckets(emulator, project)
            stack = deploy_stack(emulator, project, settings | fleet_scene.SETTINGS, overrides)
        yield stack

"""Machines and accounts that are unlike a developer's."""

import json
import os
import subprocess
import sys

import pytest

from sluice.aws.concurrency import FunctionConcurrency
from sluice_cli.local import sam
from sluice_cli.services.dead_letters.service import DeadLetterService
from tests.support.samples import PROJECT
from tests.support.stacks import sluice
from tests.support.waiting import COMMAND_PATIENCE, eventually

# Stands in for the python3 of macOS. Its compiler knows no `match`, and its pip 21 checks each
# wheel's Requires-Python against the host.
PYTHON_3_9 = f"""#!{sys.executable}
import os, sys

match sys.argv[1:]:
    case ["-c", code]:
        sys.version_info = (3, 9, 6, "final", 0)
        exec(code)
    case ["-m", "pip", *options] if "--ignore-requires-python" in options:
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    case ["-m", "pip", *_]:
        sys.exit("ERROR: A package requires a different Python: 3.9.6 not in '>=3.10'")
    case _:
        sys.exit("SyntaxError: invalid syntax")
"""


def test_python_3_9_builds_the_layer_and_the_notifier(tmp_path):
    (tmp_path / "python3").write_text(PYTHON_3_9)
    (tmp_path / "python3").chmod(0o755)
    environment = os.environ | {"PATH": os.pathsep.join([str(tmp_path), *os.get_exec_path()])}
    for folder, target in [("layers/sluice", "SluiceLayer"), ("functions/notifier", "Notifier")]:
        command = ["make", f"build-{target}", f"ARTIFACTS_DIR={tmp_path / target}"]
        subprocess.run(
            command, cwd=PROJECT / folder, env=environment, check=True, timeout=COMMAND_PATIENCE
        )
    assert (tmp_path / "SluiceLayer/python/sluice/uploads.py").exists()
    assert (tmp_path / "SluiceLayer/python/aws_lambda_powertools").is_dir()
    assert (tmp_path / "Notifier/apprise").is_dir()


def test_a_current_python_ships_its_byte_code(built):
    assert list((built.parent / "SluiceLayer/python/attrs/__pycache__").glob("*.pyc"))


def queues(emulator, kind):
    """Thirty, with names of 65 characters."""
    names = [f"{kind}-{number}-".ljust(65, "x") for number in range(30)]
    for name in names:
        emulator.session.client("sqs").create_queue(QueueName=name)
    return [f"arn:aws:sqs:us-east-1:000000000000:{name}" for name in names]


@pytest.fixture(scope="module")
def lists(emulator):
    names = ["CollectedQueueArns", "DeadLetterQueueArns", "RetryTargetArns", "WatchedQueueArns"]
    return {name: queues(emulator, name) for name in names}


@pytest.fixture(scope="module")
def stack(emulator, built, lists):
    overrides = [f"{name}={','.join(entries)}" for name, entries in lists.items()]
    stack = sam.deploy(emulator, built, "large", "--parameter-overrides", *overrides)
    yield stack
    stack.session.client("cloudformation").delete_stack(StackName=stack.name)


def test_long_lists_reach_the_functions_and_the_commands(stack, lists):
    ports = DeadLetterService.of(stack).ports
    assert list(ports.scope.other_targets) == lists["RetryTargetArns"]
    assert list(ports.scope.sampled) == lists["DeadLetterQueueArns"]
    collected = ports.targets.queue(lists["CollectedQueueArns"][-1])
    collected.send("?", {})

    def is_collected():
        stack.run_round("Inspector")
        return collected.depth().total == 0

    eventually(is_collected, "the letter to be collected")
    assert list(stack.run_round("Watchdog")["queues"].values()) == ["healthy"] * 31
    facts = json.loads(sluice("status", "--json", "--stack", stack.name).stdout)
    assert list(facts["watchdog"]["queues"])[1:] == lists["WatchedQueueArns"]
    assert facts["inspector"]["letters"] == 1


def test_concurrency_is_reserved_by_default_and_an_update_changes_it_and_the_lists(
    emulator, built, stack, lists
):
    """The emulator grants any reservation, so refusals are in unit/concurrency_hook."""
    processor = FunctionConcurrency(stack.session.client("lambda"), stack.output("ProcessorName"))
    assert processor.reserved() == 2
    for event in ("create", "update", "delete"):
        path = f"events/concurrency-hook/{event}.json"
        result = sluice("invoke", "ConcurrencyHook", "-e", path, "--stack", stack.name)
        assert '"Status": "SUCCESS"' in " ".join(result.stderr.split())
    assert processor.reserved() == 5

    changes = [
        "ReserveConcurrency=false",
        f"WatchedQueueArns={lists['RetryTargetArns'][0]}",
        'DeadLetterQueueArns=""',
    ]
    updated = sam.deploy(emulator, built, stack.name, "--parameter-overrides", *changes)
    assert processor.reserved() is None
    assert list(updated.run_round("Watchdog")["queues"].values()) == ["healthy"] * 2
    scope = DeadLetterService.of(updated).ports.scope
    assert scope.sampled == ()
    assert len(scope.other_targets) == 30

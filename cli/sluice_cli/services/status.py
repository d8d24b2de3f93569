"""`sluice status`: one screen, read from each part's queue and table. It changes nothing."""

import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from attrs import asdict

from sluice import arns
from sluice.aws.calls import CONFIG
from sluice.aws.dynamodb import DynamoStore
from sluice.aws.sqs import SqsQueue
from sluice.aws.targets import Queues
from sluice.invalidator import status as invalidator
from sluice.notices import span
from sluice.ports import SluiceError
from sluice.processor import status as processor
from sluice.processor.settings import Settings
from sluice.scaler import status as scaler
from sluice.settings import BadSetting, load, split_list
from sluice.watchdog import status as watchdog
from sluice_cli.commands.terminal import counted, say
from sluice_cli.services import settings as config
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.meanings import PARTS
from sluice_cli.services.stack import Stack

MOST_SHOWN = 5

Section = tuple[dict[str, Any], list[str]]
"""For programs, and for people."""


def run(stack: Stack, *, as_json: bool) -> None:
    stack.announce()
    facts, failures = {}, []
    for part in config.parts_of(stack):
        if part not in _SECTIONS:
            continue
        try:
            facts[part], lines = _section(stack, part)
        except SluiceError as error:
            facts[part], lines = {"error": str(error)}, [str(error)]
            failures.append(part)
        if not as_json:
            say(part.capitalize(), "bold")
            for line in lines:
                say(f"  {line}")
    if as_json:
        print(json.dumps(facts, indent=2))
    if failures:
        raise SluiceError(f"Could not read the {' or the '.join(failures)}.")


def _section(stack: Stack, part: str) -> Section:
    """A part whose settings are bad is described without them."""
    describe, env = _SECTIONS[part], stack.variables_of(part.capitalize())
    try:
        settings: object = load(PARTS[part], config.parameters_of(stack, part))
    except BadSetting as error:
        facts, lines = describe(stack, env, None)
        stop = f"Stopped by a bad or missing setting: {', '.join(error.names)}"
        facts.setdefault("holds", []).append(stop)
        return facts, [stop, *lines]
    return describe(stack, env, settings)


def _invalidator(stack: Stack, env: Mapping[str, str], _: object) -> Section:
    queue, ids = _queue(stack, env["CHANGE_QUEUE_URL"]), split_list(env["DISTRIBUTION_IDS"])
    found = invalidator.read(_store(stack, env), queue, ids)
    pending, latest = found.pending, found.latest
    lines = [f"{counted(pending, 'change')} pending"]
    for id_, sent in latest.items():
        paths = " ".join(sent.paths[:MOST_SHOWN]) + " …" * (sent.path_count > MOST_SHOWN)
        last = f"{_ago(sent.at)}, for {counted(sent.changes, 'change')}: {paths}"
        lines.append(f"{id_}: last invalidated {last}" if sent.id else f"{id_}: none sent yet")
    last_sent = [asdict(each) for each in latest.values() if each.id]
    return {"pending": pending, "last_invalidations": last_sent}, lines


def _processor(stack: Stack, env: Mapping[str, str], settings: Settings | None) -> Section:
    depth, now = _queue(stack, env["JOB_QUEUE_URL"]).depth(), time.time()
    found, holds, rate = processor.read(_store(stack, env), now), [], None
    lines = [f"{counted(depth.visible, 'job')} waiting, {depth.in_flight:,} in hand or put off"]
    if settings:
        rate, holds = settings.rate * 60, ["Paused by hand"] * settings.paused
        to_clear = f", so {span(depth.total / settings.rate)} to clear" if depth.total else ""
        lines.append(f"Pace: {rate:g} calls a minute, {env['CONCURRENCY']} at a time{to_clear}")
    if found.outage is not None:
        holds.append(f"Stopped, as every job fails: {found.outage}")
    if found.paused_for:
        holds.append(f"Paused at the API's request, for {span(found.paused_for)}")
    if found.last_delivery_at:
        lines.append(f"Last delivery {_ago(found.last_delivery_at)}")
    return asdict(depth) | {"calls_a_minute": rate, "holds": holds}, lines + holds


def _inspector(stack: Stack, env: Mapping[str, str], _: object) -> Section:
    groups = DeadLetterService.of(stack).groups()
    letters = sum(group.count for group in groups)
    lines = [f"{counted(letters, 'dead letter')} in {counted(len(groups), 'group')}"]
    lines += [f"{g.id}  {g.count:,}  {(g.cause or g.sample)[:70]}" for g in groups[:MOST_SHOWN]]
    listed = [{"id": group.id, "count": group.count, "cause": group.cause} for group in groups]
    return {"letters": letters, "groups": listed}, lines


def _watchdog(stack: Stack, env: Mapping[str, str], settings: object) -> Section:
    store, states, lines = _store(stack, env), {}, []
    otherwise = "healthy" if settings else "not watched"
    for arn in split_list(f"{env['JOB_QUEUE_ARN']},{env['WATCHED_QUEUE_ARNS']}"):
        found = watchdog.read(store, arn)
        states[arn] = found.problem or otherwise
        since = f", since {_ago(found.since)}" if found.since else ""
        lines.append(f"{arns.name_of(arn)}: {states[arn]}{since}")
    return {"queues": states}, lines


def _scaler(stack: Stack, env: Mapping[str, str], _: object) -> Section:
    found = scaler.read(_store(stack, env))
    depth = Queues(stack.session.client("sqs", config=CONFIG)).queue(env["QUEUE_ARN"]).depth()
    state = f"a backlog of {depth.total:,}"
    if found.empty_since and not depth.total:
        state = f"a queue that has been empty for {span(time.time() - found.empty_since)}"
    line = f"{env['GROUP_NAME']}: {counted(found.workers or 0, 'worker')}, for {state}"
    lines = [
        line
        if found.workers is not None
        else "It has not sized the group yet. Is `scaler/steps` set?"
    ]
    return {"workers": found.workers, "backlog": depth.total}, lines


_SECTIONS: dict[str, Callable[[Stack, Mapping[str, str], Any], Section]] = {
    "invalidator": _invalidator,
    "processor": _processor,
    "inspector": _inspector,
    "watchdog": _watchdog,
    "scaler": _scaler,
}


def _store(stack: Stack, env: Mapping[str, str]) -> DynamoStore:
    return DynamoStore(stack.session.client("dynamodb", config=CONFIG), env["TABLE_NAME"])


def _queue(stack: Stack, url: str) -> SqsQueue:
    return SqsQueue(stack.session.client("sqs", config=CONFIG), url)


def _ago(at: float) -> str:
    return f"{span(max(time.time() - at, 0))} ago"

"""`sluice smoke`: one marker object, followed through the real alarm to its invalidation."""

import json
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sluice.aws.calls import CONFIG, calling
from sluice.aws.cloudfront import CloudFront
from sluice.invalidator.distribution import read_site
from sluice.invalidator.settings import Settings
from sluice.ports import SluiceError
from sluice.settings import load, split_list
from sluice_cli.commands.terminal import err, exit_on_signals, say
from sluice_cli.services import settings as config
from sluice_cli.services.doctor import triggers
from sluice_cli.services.plan import plan_of
from sluice_cli.services.stack import Stack

POLL_SECONDS = 2
NEWEST = "25"  # CloudFront lists the newest first.


def run(stack: Stack, timeout: float, *, as_json: bool) -> None:
    bucket, ids = stack.output("SiteBucketName"), split_list(stack.output("Distributions"))
    cdn = CloudFront(stack.session.client("cloudfront", config=CONFIG))
    settings = load(Settings, config.parameters_of(stack, "invalidator"))
    name = f"sluice-smoke-{uuid.uuid4().hex[:12]}.txt"
    sites = [
        read_site(
            id_, cdn.configuration(id_), bucket, settings, caches_by_query=cdn.caches_by_query
        )
        for id_ in ids
    ]
    keys = sorted({site.origin_folders[0] + name for site in sites})
    if any(map(settings.ignores, keys)):
        raise SluiceError(f"The setting `ignore` leaves out the marker, {keys[0]}.")

    stack.announce()
    exit_on_signals()
    seen = {id_: set(_newest(cdn, id_)) for id_ in ids}
    found: dict[str, dict[str, Any]] = {}
    state, changed_at = _alarm(stack)
    with ExitStack() as markers:
        for key in keys:
            markers.enter_context(_marker(stack, bucket, key))
        began = time.monotonic()

        def wait(failure: str) -> None:
            if time.monotonic() - began > timeout:
                raise SluiceError(f"{failure} in {timeout:.0f} s. `sluice doctor` may say why.")
            time.sleep(POLL_SECONDS)

        with err.status("Waiting for the alarm and the invalidator. This takes a few minutes."):
            while waiting := [id_ for id_ in ids if id_ not in found]:
                wait(f"{', '.join(waiting)} got no invalidation")
                for id_ in waiting:
                    if covering := _covering(cdn, id_, f"/{name}", seen[id_]):
                        found[id_] = covering | {"seconds": round(time.monotonic() - began)}
            # The sweep may have come first, so the invalidation says nothing about the alarm.
            while state != "ALARM" and _alarm(stack)[1] == changed_at:
                wait("The marker was invalidated, but the alarm was not raised")
    with calling("check the alarm"):
        if fault := next(triggers.burst_alarm(stack), None):
            raise SluiceError(f"Only the sweep is at work. {fault.problem} Fix: {fault.fix}")
    if as_json:
        print(json.dumps(found, indent=2))
        return
    for id_, each in found.items():
        say(f"{id_}: invalidation {each['id']} covered it after {each['seconds']} s.", "green")


@contextmanager
def _marker(stack: Stack, bucket: str, key: str) -> Iterator[None]:
    s3 = stack.session.client("s3", config=CONFIG)
    with calling(f"upload {key}"):
        put = s3.put_object(
            Bucket=bucket, Key=key, Body=b"sluice smoke\n", ContentType="text/plain"
        )
    say(f"Uploaded s3://{bucket}/{key}", to=err)
    try:
        yield
    finally:
        version: dict[str, Any] = {"VersionId": put["VersionId"]} if put.get("VersionId") else {}
        with calling(f"delete {key}"):
            s3.delete_object(Bucket=bucket, Key=key, **version)
        say("Deleted it. That makes one more invalidation.", to=err)


def _alarm(stack: Stack) -> tuple[str, object]:
    """Its state, and when that last changed."""
    name = stack.output("BurstAlarmName")
    with calling(f"read the alarm {name}"):
        cloudwatch = stack.session.client("cloudwatch", config=CONFIG)
        for alarm in cloudwatch.describe_alarms(AlarmNames=[name])["MetricAlarms"]:
            return alarm["StateValue"], alarm["StateUpdatedTimestamp"]
    raise SluiceError(f"The alarm {name} has been deleted.")


def _newest(cdn: CloudFront, distribution: str) -> list[str]:
    with calling(f"list the invalidations of {distribution}"):
        reply = cdn.client.list_invalidations(DistributionId=distribution, MaxItems=NEWEST)
    return [each["Id"] for each in reply["InvalidationList"].get("Items", [])]


def _covering(cdn: CloudFront, distribution: str, url: str, seen: set[str]) -> dict[str, Any]:
    for id_ in set(_newest(cdn, distribution)) - seen:
        seen.add(id_)
        with calling(f"read invalidation {id_}"):
            reply = cdn.client.get_invalidation(DistributionId=distribution, Id=id_)
        batch = reply["Invalidation"]["InvalidationBatch"]
        paths = batch["Paths"].get("Items", [])
        # A pipeline's own `/*` would prove nothing.
        if batch["CallerReference"].startswith("sluice-") and plan_of(paths).covers(url):
            return {"id": id_, "paths": paths}
    return {}

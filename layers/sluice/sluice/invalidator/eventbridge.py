"""Tracks whether an existing bucket's events are reaching Sluice through EventBridge.

The bucket's owner may switch EventBridge off, and after it is switched on, it takes about five
minutes to start. Uploads during either time send no event. The events that do arrive are planned as
usual, and a catch-up invalidates the whole site once EventBridge has surely started.
"""

import logging
import math
from collections.abc import Callable

from attrs import evolve, frozen

from sluice.incidents import Incidents
from sluice.invalidator import state
from sluice.invalidator.identical import EtagCache
from sluice.invalidator.state import Attachment
from sluice.notices import Notice
from sluice.ports import CallFailed, Clock, SiteBucket, Store

CATCH_UP_DELAY = 600.0
NEW_STACK_AGE = 3600.0  # This is time enough to create a stack and to run its first sweeps.

_ABOUT_CATCH_UP = (
    "Ten minutes after Sluice finds the notifications switched on again, it invalidates the whole "
    "site to cover the uploads that it missed."
)

log = logging.getLogger(__name__)


@frozen
class BucketEvents:
    _bucket: SiteBucket
    _store: Store
    _clock: Clock
    _uses_eventbridge: bool
    """A bucket that the stack created notifies the queue directly."""

    def check(self, incidents: Incidents, queue_created_at: Callable[[], float]) -> None:
        """Notifies the admins while EventBridge is off, and plans a catch-up when it comes on."""
        try:
            self._note_attachment(queue_created_at)
            if not self._uses_eventbridge:
                return
            is_off = not self._bucket.sends_to_eventbridge()
            self._note_switch(is_off=is_off)
            if is_off:
                incidents.report(state.BUCKET_EVENTS_INCIDENT, _off_notice(self._bucket.name))
            else:
                incidents.resolve(state.BUCKET_EVENTS_INCIDENT, _ABOUT_CATCH_UP)
        except CallFailed:
            log.exception("Could not check that the bucket sends events")

    def are_off(self) -> bool:
        """What the last check found."""
        return self._uses_eventbridge and state.health(self._store).get().eventbridge_is_off

    def catch_up_at(self) -> float:
        """Returns infinity if no catch-up is needed, or while EventBridge is still off."""
        due = state.attachment(self._store).get().catch_up_at
        return due if due and not self.are_off() else math.inf

    def finish_catch_up(self, due: float) -> None:
        """If another run has planned a later catch-up meanwhile, that one stays."""
        state.attachment(self._store).update(
            lambda old: evolve(old, catch_up_at=None) if old.catch_up_at == due else old
        )

    def flush_warnings(self) -> list[str]:
        due = self.catch_up_at()
        return [_starting_warning(due - self._clock.time())] if due < math.inf else []

    def _note_attachment(self, queue_created_at: Callable[[], float]) -> None:
        # The function is deployed after the bucket hook has switched EventBridge on. So counting
        # the delay from now can make the catch-up late, but never early.
        bucket, now = self._bucket.name if self._uses_eventbridge else "", self._clock.time()

        def attach(old: Attachment) -> Attachment:
            if old.bucket == bucket:
                return old
            # An old stack with no record was updated from a release that kept none.
            was_running = old.bucket is None and now - queue_created_at() > NEW_STACK_AGE
            return Attachment(bucket, now + CATCH_UP_DELAY if bucket and not was_running else None)

        state.attachment(self._store).update(attach)

    def _note_switch(self, *, is_off: bool) -> None:
        health = state.health(self._store)
        if health.get().eventbridge_is_off and not is_off:
            EtagCache(self._store, self._clock).note_event_gap()
            state.attachment(self._store).update(
                lambda old: evolve(old, catch_up_at=self._clock.time() + CATCH_UP_DELAY)
            )
        health.update(lambda old: evolve(old, eventbridge_is_off=is_off))


def _off_notice(bucket: str) -> Notice:
    return Notice(
        f"{bucket} no longer sends events, so deploys are not invalidated",
        "Something has switched the bucket's EventBridge notifications off, most likely the code "
        "that manages the bucket. Add the line for your tool to that code, and apply it:\n\n"
        "  Terraform (aws_s3_bucket_notification):  eventbridge = true\n"
        "  CloudFormation (NotificationConfiguration):  "
        "EventBridgeConfiguration: {EventBridgeEnabled: true}\n"
        "  CDK (s3.Bucket):  eventBridgeEnabled: true\n\n"
        f"{_ABOUT_CATCH_UP}",
    )


def _starting_warning(seconds_left: float) -> str:
    minutes = math.ceil(seconds_left / 60)
    when = f"in {minutes} minutes" if minutes > 1 else "in a minute"
    return (
        "EventBridge has only just been switched on for the bucket, and takes about five minutes "
        "to start. This flush may have missed some uploads. To cover them, the first sweep or "
        f"flush that runs {when} or later will invalidate the whole site."
    )

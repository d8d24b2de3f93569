"""From a message to its jobs, each with its idempotency key."""

import json
from collections.abc import Sequence
from typing import Any, NoReturn
from urllib.parse import quote

from attrs import evolve, frozen

from sluice import records
from sluice.jobs.job import GiveUp, Job
from sluice.jobs.keys import chosen_key, digest
from sluice.letters import LABEL, ROW, TICKET, first_id
from sluice.ports import Attribute, Message, SluiceError, Upload
from sluice.processor.files import repairs
from sluice.uploads import ObjectEvent, Unreadable, claims_to_be_event, read_events

JSON = {"Content-Type": "application/json"}
_OWN = (LABEL, ROW, TICKET, repairs.BAD_ROW)


@frozen
class Inbox:
    prefix: str = ""
    suffix: str = ""

    def takes(self, key: str) -> bool:
        is_folder = key.endswith("/")  # The console's "Create folder" uploads such a key.
        return key.startswith(self.prefix) and key.endswith(self.suffix) and not is_folder


@records.stored("row-origin")
@frozen
class RowOrigin:
    """The attribute that a row's message carries."""

    upload_key: str
    upload: Upload
    row: int

    @property
    def key(self) -> str:
        return f"{self.upload_key}.{self.row}"

    def as_attributes(self) -> dict[str, Attribute]:
        return {ROW: Attribute("String", records.dumps(self))}


@frozen
class Task:
    job: Job
    event: ObjectEvent | None = None
    """Set while the job's content is still in the bucket."""
    source: str = ""
    """If `idempotency_key` chose the job's key, this is the key of its message or row."""


def tasks_in(message: Message, inbox: Inbox) -> list[Task]:
    """S3's test event, a removal and an upload outside the inbox hold no job."""
    attributes = {n: a.value for n, a in message.attributes.items() if n not in _OWN}
    body = repairs.body_of(message)
    try:
        data = parse(body)
    except ValueError as error:
        raise GiveUp(f"The body is not JSON: {error}", code="unreadable") from None
    if message.attributes.keys().isdisjoint([ROW, TICKET]) and claims_to_be_event(data):
        return [
            Task(Job(_identity(event), attributes=attributes), event)
            for event in _events(message)
            if event.is_upload and (inbox.takes(event.key) or inbox.takes(event.other_key or "/"))
        ]

    job = Job(first_id(message), body.encode(), JSON, data, attributes)
    return [Task(as_row(job, _origin(message)) if ROW in message.attributes else job)]


def json_job(key: str, text: str) -> Job:
    return Job(key, text.encode(), JSON, parse(text))


def as_row(job: Job, origin: RowOrigin) -> Job:
    headers = {**JSON, **upload_headers(origin.upload), "X-Sluice-Row": str(origin.row)}
    return evolve(job, key=origin.key, headers=headers, upload=origin.upload, row=origin.row)


def keyed(task: Task, expression: str) -> Task:
    """Applies `idempotency_key`. An upload keeps the key from its bucket, key and version."""
    if task.event or not expression:
        return task
    return Task(evolve(task.job, key=chosen_key(expression, task.job.data)), source=task.job.key)


def place_of(jobs: Sequence[Job]) -> str:
    """Names the file and the rows from which the jobs came, if they came from one."""
    first, last = jobs[0], jobs[-1]
    if not first.row:
        return ""
    rows = f"row {first.row}" if first.row == last.row else f"rows {first.row} to {last.row}"
    return f"{rows} of {first.upload}"


def parse(text: str) -> Any:
    def refuse(word: str) -> NoReturn:
        raise ValueError(f"{word} is not a number")

    try:
        return json.loads(text, parse_constant=refuse)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def upload_headers(upload: Upload) -> dict[str, str]:
    names = {"Bucket": upload.bucket, "Key": upload.key, "Version": upload.version}
    return {f"X-Sluice-{name}": quote(text) for name, text in names.items() if text}


def _events(message: Message) -> list[ObjectEvent]:
    try:
        return read_events(message.body)
    except Unreadable as error:
        raise GiveUp(str(error), code="unreadable") from None


def _origin(message: Message) -> RowOrigin:
    try:
        return records.loads(str(message.attributes[ROW].value), RowOrigin)
    except SluiceError as error:
        raise GiveUp(f"The attribute {ROW} cannot be read. {error}", code="unreadable") from None


def _identity(event: ObjectEvent) -> str:
    """An upload has the same identity whether S3, SNS or EventBridge sent its event."""
    return digest([event.bucket, event.key, event.version or [event.sequencer, event.etag]])

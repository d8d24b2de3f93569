"""`payload=rows`: queues a file's rows, alone or in bundles, and carries on after a kill.

Progress is saved after the rows are sent, so a row may be queued twice. Its key drops the repeat.
"""

from collections.abc import Iterator

from attrs import evolve, frozen

from sluice.jobs.job import GiveUp
from sluice.jobs.outcomes import Wait
from sluice.letters import Cause, DeadLetters
from sluice.ports import Clock, Message, Outgoing, Queue, Upload, is_fifo
from sluice.processor.batches import bundles
from sluice.processor.files import rows
from sluice.processor.files.content import Content
from sluice.processor.payload import RowOrigin
from sluice.processor.settings import Settings
from sluice.processor.state import FileProgress, JobState
from sluice.sqs_limits import fits

TIME_TO_FINISH = 30.0


@frozen
class Splitter:
    _queue: Queue
    _dead_letters: DeadLetters
    _state: JobState
    _clock: Clock
    _deadline: float

    def split(
        self, content: Content, key: str, message: Message, settings: Settings
    ) -> Wait | GiveUp | None:
        """Returns None once every row is queued."""
        try:
            progress = self._state.load(FileProgress, key)
            if progress.last_row is None:
                sum(1 for _ in self._rows(content, settings))
                self._state.save(key, progress := FileProgress(0, settings.batch_size))
            done, size = progress.last_row or 0, progress.bundle_size
            left = (row for row in self._rows(content, settings) if row.number > done)
            for step in rows.in_steps(left, size):
                self._send(step, key, content.upload, size, message)
                self._state.save(key, FileProgress(step[-1].number, size))
        except TimeoutError:
            return Wait("The rest of the file needs another invocation")
        except rows.BadFile as error:
            return GiveUp(f"{error} ({content.upload})", code="bad-file")
        return None

    def _rows(self, content: Content, settings: Settings) -> Iterator[rows.Row]:
        """Raises TimeoutError near the end of the invocation."""
        found = rows.read_upload(
            content, content.facts.size, content.upload.key, rows.Layout.of(settings)
        )
        for row in found:
            if self._clock.time() > self._deadline - TIME_TO_FINISH:
                raise TimeoutError
            yield row

    def _send(
        self, step: list[rows.Row], key: str, upload: Upload, size: int, message: Message
    ) -> None:
        lines = []
        for row in step:
            origin = RowOrigin(key, upload, row.number)
            if not row.problem and fits(row.text, origin.as_attributes()):
                lines.append(bundles.Line(row.number, row.text))
                continue
            problem = row.problem or rows.REFUSED_BY_SQS
            cause = Cause("bad-row", f"{problem} (row {row.number} of {upload})", attempts=0)
            letter = evolve(
                message, id=origin.key, body=row.text, attributes=origin.as_attributes()
            )
            self._dead_letters.send(letter, self._queue, cause, self._clock.time())
        jobs, of_bundle = [], bundles.attributes_of(bundles.Origin(key, upload))
        for bundle in bundles.pack(lines, size):
            first = RowOrigin(key, upload, bundle[0].number)
            if len(bundle) == 1:
                body, attributes = bundle[0].text, first.as_attributes()
            else:
                body, attributes = bundles.body_of(bundle), of_bundle
            deduplication_id = first.key if is_fifo(self._queue) else None
            jobs.append(Outgoing(body, attributes, message.group, deduplication_id))
        self._queue.send_many(jobs)

"""A backlog of jobs that meets bad rows, kills, repeats, throttling, an outage and a pause."""

from bisect import bisect_left
from dataclasses import dataclass

from sluice import Response
from sluice.ports import CallFailed
from tests.support.processor_rig import ProcessorRig
from tests.support.rig import Killed
from tests.support.timeline import START

HOUR, DAY = 3600, 86400
FAILING_JOB_EVERY, REJECTED_JOB_EVERY = 250, 100
RUN_OF_404S = 0.03  # As a share of all jobs. It starts after the first tenth.


@dataclass(frozen=True)
class Faults:
    """Chances are for each call, or each job."""

    kill: float = 0.002
    failed_call: float = 0.002
    repeat: float = 0.02
    throttle: float = 0.02
    flaky: float = 0.02
    outage: float = 6 * HOUR
    pause: float = 3 * DAY


def bad_status(job, jobs):
    """Returns the status that a bad job always gets, or None for a healthy job."""
    if 0.1 <= job / jobs < 0.1 + RUN_OF_404S:
        return 404
    if job % REJECTED_JOB_EVERY == 42:
        return 422
    return 500 if job % FAILING_JOB_EVERY == 7 else None


class Backlog(ProcessorRig):
    """The outage begins once a quarter of the jobs are done, and the pause at half."""

    def __init__(self, jobs, faults, **options):
        super().__init__(rate="1/s", idempotency_key="id", **options)
        self.jobs, self.faults = jobs, faults
        self.api.answer, self.around = self._answer, self._with_faults
        self._done, self._down_until, self._was_paused = 0, None, False
        for job in range(jobs):
            for _ in range(1 + self._chance(faults.repeat)):
                self.send({"id": job}, group=str(job % 8) if options.get("fifo") else None)

    def outcome(self):
        delivered = {job["id"] for job in self.delivered}
        lettered = {int(letter.body[7:-1]) for letter in self.letters}
        bad = {job for job in range(self.jobs) if bad_status(job, self.jobs)}
        rejections = sum(call.status in (404, 422) for call in self.api.calls)
        rejected = sum(cause["status"] in (404, 422) for cause in self.causes)
        notices = [labels for _, _, labels in self.topic.published if labels["state"] == "open"]
        return {
            "delivered": len(delivered),
            "bad jobs dead-lettered": len(lettered & bad),
            "healthy jobs dead-lettered": len(lettered - bad - delivered),
            "lost": self.jobs - len(delivered | lettered),
            "redriven or expired": len(self.queue.redriven + self.queue.expired),
            "sent again after a fault": len(self.delivered) - len(delivered),
            "answers of 404 or 422": rejections,
            "letters for them": rejected,
            "critical notices": sum(each["severity"] == "critical" for each in notices),
            "warnings": sum(each["severity"] == "warning" for each in notices),
            "most receives": max(each.receives for each in self.queue.history),
            "kills": self.kills,
            "days": round((self.clock.now - START) / DAY, 1),
        }

    def busiest(self, seconds):
        return busiest([call.at for call in self.api.calls], seconds)

    def _answer(self, call):
        faults = self.faults
        if self._down_until is None and self._done >= self.jobs / 4:
            self._down_until = call.at + faults.outage
        if not self._was_paused and self._done >= self.jobs / 2:
            self._was_paused, self.parameters.texts["paused"] = True, "true"
            self.clock.at(call.at + faults.pause, lambda: self.parameters.texts.pop("paused"))
        if call.at < (self._down_until or 0) or self._chance(faults.flaky):
            return 503
        if self._chance(faults.throttle):
            return Response(429, {"retry-after": self.random.choice(["", "2", "45"])})
        if status := bad_status(call.data["id"], self.jobs):
            return status
        self._done += 1
        return 200

    def _with_faults(self):
        is_dead = False

        def maybe_fail(name):
            nonlocal is_dead
            is_dead = is_dead or self._chance(self.faults.kill / 2)
            if is_dead:
                raise Killed
            if name != "send" and self._chance(self.faults.failed_call / 2):
                raise CallFailed("The call, or its reply, was lost")

        def around(name, call):
            maybe_fail(name)
            self.clock.sleep(0 if name == "send" else self.random.uniform(0.002, 0.02))
            result = call()
            maybe_fail(name)
            return result

        return around

    def _chance(self, chance):
        return self.random.random() < chance


def busiest(times, seconds):
    """The most that fall within any window of this length."""
    times = sorted(times)
    return max(bisect_left(times, start + seconds) - index for index, start in enumerate(times))

"""Retries, edits, mutes and discards letters."""

import time
from collections.abc import Mapping
from functools import partial

from attrs import evolve, frozen
from flask import Blueprint, render_template, request
from werkzeug import Response

from sluice.inspector.outgoing import Edit
from sluice.notices import moment
from sluice.ports import SluiceError
from sluice.settings import RATE, whole_number
from sluice_cli.services.connection import Connection
from sluice_cli.services.dead_letters import discard, letter, mute, retry, search
from sluice_cli.services.dead_letters.service import DeadLetterService
from sluice_cli.services.options import read_option
from sluice_cli.services.progress import Note
from sluice_cli.terminal import counted
from sluice_cli.web.console import act, console
from sluice_cli.web.pages.dead_letters import letter_service, selected_letters
from sluice_cli.web.tasks import Outcome, Proposal, Task, Work

blueprint = Blueprint("letter_actions", __name__, url_prefix="/dead-letters")

RATES = ["10/s", "50/s", "1/s", "10/min"]


@frozen
class _Retry:
    """Each step reaches the stack anew, as the credentials may be renewed between two steps."""

    connection: Connection
    wanted: search.Filter
    edit: Edit | None = None
    to: str = ""
    limit: int | None = None
    rate: str = RATES[0]

    def plan(self, task: Task) -> Proposal | Outcome:
        """Letters that were picked one by one need no confirmation, if their target is known."""
        service = DeadLetterService.of(self.connection.stack())
        plan = retry.plan_retry(
            service, None, None, self.to or None, task.report, self.wanted, self.limit, self.edit
        )
        if not (plan.routes or plan.refusals):
            return Outcome("There is nothing to retry. The letters may have been dealt with.")
        if self.wanted.keys and not (plan.refusals or self.to or self.limit):
            try:
                return self.run(plan, task)
            except SluiceError as error:  # The proposal keeps any edit, for another try.
                task.report(Note(self.connection.note(error).text))

        def accept(form: Mapping[str, str]) -> tuple[str, Work]:
            chosen = self.changed_by(form)
            if not plan.routes or (chosen.to, chosen.limit) != (self.to, self.limit):
                return task.title, chosen.plan
            return f"Retry {counted(plan.total, 'letter')}", partial(chosen.run, plan)

        values = {"plan": plan, "choice": self, "rates": RATES}
        return Proposal("dead_letters/retry.html", values, accept)

    def changed_by(self, form: Mapping[str, str]) -> "_Retry":
        typed = form.get("limit", "").strip()
        limit = read_option("The limit", whole_number(1, 10**9), typed) if typed else None
        to, rate = form.get("to", "").strip(), form.get("rate", self.rate)
        return evolve(self, to=to, limit=limit, rate=rate)

    def run(self, plan: retry.RetryPlan, task: Task) -> Outcome:
        service = DeadLetterService.of(self.connection.stack())
        rate = read_option("The rate", RATE, self.rate)
        result = retry.run_retry(service, plan, rate, task.report)
        return Outcome(f"Retried {counted(result.retried, 'letter')}.", result.problems)


@blueprint.post("/retry")
def retry_letters() -> Response:
    wanted = selected_letters()
    work = _Retry(console().connection, wanted).plan
    return act("Retry letters", work, is_proposal=not wanted.keys)


@blueprint.route("/letter/edit", methods=["GET", "POST"])
def edit() -> Response | tuple[str, int]:
    found = letter.find(letter_service(), request.args.get("key", ""))
    body, error = request.form.get("body", found.letter.envelope.payload or ""), ""
    if request.method == "POST":
        try:
            wanted, edited = search.Filter(keys=(found.entry.key,)), letter.edit_of(found, body)
            return act("Retry an edited letter", _Retry(console().connection, wanted, edited).plan)
        except SluiceError as refusal:
            error = str(refusal)
    page = render_template("dead_letters/edit.html", found=found, body=body, error=error)
    return page, 422 if error else 200


@blueprint.post("/discard")
def discard_letters() -> Response:
    connection, wanted = console().connection, selected_letters()

    def propose(task: Task) -> Proposal | Outcome:
        service = DeadLetterService.of(connection.stack())
        if not (plan := discard.plan_discard(service, None, wanted, task.report)).total:
            return Outcome("There is nothing to discard. The letters may have been dealt with.")

        def run(task: Task) -> Outcome:
            count = discard.run_discard(DeadLetterService.of(connection.stack()), plan, task.report)
            return Outcome(f"Discarded {counted(count, 'letter')}.")

        title = f"Discard {counted(plan.total, 'letter')}"
        return Proposal("dead_letters/discard.html", {"plan": plan}, lambda _: (title, run))

    return act("Discard letters", propose, is_proposal=True)


@blueprint.post("/groups/<id_>/mute")
def mute_group(id_: str) -> Response:
    connection, now, length = console().connection, time.time(), request.form["for"]
    until = None if length == "off" else now + read_option("A mute", mute.LENGTH, length)

    def work(_: Task) -> Outcome:
        stack = connection.stack()
        whole_id, _queue = DeadLetterService.of(stack).locate(id_)
        mute.set_mute(stack, whole_id, until, now)
        if until:
            return Outcome(f"Digests leave the group out until {moment(until)}.")
        return Outcome("Removed its own mute. Any wider one is in the setting `inspector/rules`.")

    return act(f"{'Mute' if until else 'Unmute'} {id_}", work)

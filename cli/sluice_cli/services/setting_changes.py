"""Saves or removes one setting, and says what else its user should know."""

from contextlib import suppress

from attrs import frozen

from sluice.ports import CallFailed
from sluice_cli.services import conflicts, list_settings, settings
from sluice_cli.services.doctor.channels import check_routes
from sluice_cli.services.settings import Definition
from sluice_cli.services.stack import Stack


@frozen
class Change:
    summary: str
    warnings: list[str]
    dropped: int = 0
    """How many entries of a list the new value has replaced."""


def save(stack: Stack, definition: Definition, text: str, *, add: bool = False) -> Change:
    """With `add`, the value is added to a list."""
    text = list_settings.with_added(stack, definition, text) if add else text
    dropped = 0 if add else list_settings.count_dropped(stack, definition, text)
    path = settings.put(stack, definition, text)
    effect = "It takes effect within a minute."
    if definition.part not in stack.parts():
        effect = f"It has no effect while the {definition.part} is switched off."
    return Change(f"Set {path}. {effect}", _warnings(stack, definition), dropped)


def remove(stack: Stack, definition: Definition) -> Change:
    path = settings.unset(stack, definition)
    return Change(f"{path} is no longer set.", _warnings(stack, definition))


def _warnings(stack: Stack, definition: Definition) -> list[str]:
    with suppress(CallFailed):  # Someone who may change one setting may not read the others.
        if definition.name in ("inspector/rules", "notifier/channels"):
            return [finding.problem for finding in check_routes(stack)]
        if definition.part == "processor":
            return list(map(str, conflicts.find(settings.processor_texts(stack))))
    return []

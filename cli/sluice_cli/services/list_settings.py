"""Changes the settings that are lists, such as the inspector's rules, one entry at a time."""

from contextlib import suppress
from typing import cast

from sluice.ports import CallFailed, SluiceError
from sluice.settings import Reader, read_value
from sluice_cli.services.settings import Definition, parameters_of
from sluice_cli.services.stack import Stack

_TEXT = Reader(str, "text")  # It takes off the quotes that may stand around a whole value.


def stored_text(stack: Stack, definition: Definition) -> str:
    name = definition.name_in_part
    return read_value(_TEXT, parameters_of(stack, definition.part).read([name]).get(name, ""))


def with_added(stack: Stack, definition: Definition, text: str) -> str:
    """The stored value with `text` as its last line, unless it already has those entries."""
    if not definition.reader.is_list:
        raise SluiceError(f"--add is only for a list, and {definition.name} is not one.")
    try:
        added = _entries(definition, text)
    except ValueError as error:
        raise SluiceError(f"Nothing was added. {definition.reader.explain(error)}") from None
    if not added:
        raise SluiceError("Nothing was added, because the value has no entry.")
    stored = stored_text(stack, definition)
    with suppress(ValueError):  # A bad stored value is refused when the whole list is checked.
        if added <= _entries(definition, stored):
            return stored
    return f"{stored}\n{read_value(_TEXT, text)}"


def count_dropped(stack: Stack, definition: Definition, text: str) -> int:
    """How many of the stored entries would be gone if `text` replaced them."""
    if definition.reader.is_list:
        # Someone who may write a secret may not be able to read it, and a bad value has no entries.
        with suppress(CallFailed, ValueError):
            stored = stored_text(stack, definition)
            return len(_entries(definition, stored) - _entries(definition, text))
    return 0


def _entries(definition: Definition, text: str) -> set[object]:
    return set(cast(tuple[object, ...], read_value(definition.reader, text)))

"""Typed records in a store. Each is saved as JSON, with the version of its own type's format.

Two releases run side by side during an update or a rollback, and both read the same items. So:

- A new field has a default, and the version stays. An older release ignores the field, and drops it
  if it rewrites the item.
- Any other change adds an upgrade function, which raises the version. The record is then written
  under a new key, as an older release refuses a version that it does not know.
- A field that is renamed in Python keeps its stored name: `Annotated[float, stored_as("old")]`.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from attrs import frozen
from cattrs import BaseValidationError, override
from cattrs.preconf.json import make_converter

from sluice.ports import Conflict, SluiceError, Store

CONFLICT_ATTEMPTS = 8

T = TypeVar("T")
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]
"""Turns the fields of one version into those of the next."""

_converter = make_converter()


@frozen
class Format:
    name: str
    """It stays when the class is renamed or moved."""
    upgrades: tuple[Upgrade, ...]

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1


class NewerFormat(SluiceError):
    def __init__(self, known: Format, fields: dict[str, Any]) -> None:
        super().__init__(
            f"A stored {known.name} record has format {fields['format']}, and this release reads "
            f"up to format {known.version}. Deploy the release that wrote it."
        )
        self.fields = fields


FORMATS: dict[type, Format] = {}


def stored(name: str, *upgrades: Upgrade) -> Callable[[type[T]], type[T]]:
    """Declares a record type. Its first upgrade takes format 1, its second format 2, and so on."""

    def declare(kind: type[T]) -> type[T]:
        FORMATS[kind] = Format(name, upgrades)
        return kind

    return declare


def stored_as(name: str) -> object:
    """The name that a field has in storage, for use in `Annotated`."""
    return override(rename=name)


NOT_STORED = override(omit=True)
"""Marks a field that is only held in memory, for use in `Annotated`."""
ONLY_IF_SET = override(omit_if_default=True)
"""Leaves out a field that has its default. DynamoDB bills each KB of a write."""


def dumps(value: object) -> str:
    fields = {"format": FORMATS[type(value)].version, **_converter.unstructure(value)}
    return json.dumps(fields, separators=(",", ":"))


def loads(text: str, kind: type[T]) -> T:
    known = FORMATS[kind]
    try:
        fields = json.loads(text)
        if (version := fields["format"]) > known.version:
            raise NewerFormat(known, fields)
        if version < 1:
            raise ValueError(f"there is no format {version}")
        for upgrade in known.upgrades[version - 1 :]:
            fields = upgrade(fields)
        return _converter.structure(fields, kind)
    except (BaseValidationError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise SluiceError(f"A stored {known.name} record is damaged: {error}") from error


def retry_on_conflict(
    compare_and_swap: Callable[[], T],
    *,
    attempts: int = CONFLICT_ATTEMPTS,
    back_off: Callable[[int], None] = lambda conflicts: None,
) -> T:
    """Repeats a read, change and conditional write until no other writer gets in between."""
    for conflicts in range(1, attempts):
        with suppress(Conflict):
            return compare_and_swap()
        back_off(conflicts)
    return compare_and_swap()


def fields_of(*values: object) -> dict[str, Any]:
    """Merges the stored fields of several objects, for a record that keeps them side by side."""
    return {name: field for each in values for name, field in _converter.unstructure(each).items()}


def from_fields(fields: dict[str, Any], kind: type[T]) -> T:
    try:
        return _converter.structure(fields, kind)
    except BaseValidationError as error:
        raise SluiceError(f"A stored {kind.__name__} is damaged: {error}") from error


@frozen
class Record(Generic[T]):
    """One item. While it has never been written, it reads as `kind()`."""

    store: Store
    key: str
    kind: type[T]

    def load(self) -> tuple[T, str | None]:
        item = self.store.load(self.key)
        return (loads(item.text, self.kind), item.version) if item else (self.kind(), None)

    def get(self) -> T:
        return self.load()[0]

    def swap(self, value: T, expected: str | None) -> str:
        return self.store.swap(self.key, dumps(value), expected)

    def update(self, change: Callable[[T], T]) -> T:
        """Applies a pure function to the stored value, and returns the new value."""

        def compare_and_swap() -> T:
            old, version = self.load()
            if (new := change(old)) != old:
                self.swap(new, version)
            return new

        return retry_on_conflict(compare_and_swap)

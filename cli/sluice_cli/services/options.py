"""Reads the value of a command's option, or of a form's field."""

from typing import TypeVar

from sluice.ports import SluiceError
from sluice.settings import Invalid, Reader, read_value

T = TypeVar("T")


def read_option(option: str, reader: Reader[T], text: str) -> T:
    """Reads an option's value in the same way as a setting's."""
    try:
        return read_value(reader, text)
    except ValueError as error:
        reason = f": {error}" if isinstance(error, Invalid) else ""
        raise SluiceError(f"{option} takes {reader.allowed}{reason}.") from None

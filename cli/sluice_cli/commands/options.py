"""The options that several commands share."""

from typing import Annotated, TypeVar

from typer import Option

from sluice.ports import SluiceError
from sluice.settings import Reader

T = TypeVar("T")

Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
StackName = Annotated[str | None, Option("--stack", help="By default, the one in samconfig.toml.")]
ConfigEnv = Annotated[str, Option(help="The environment to read in samconfig.toml.")]
Profile = Annotated[str | None, Option(help="An AWS profile.")]
Region = Annotated[str | None, Option(help="The stack's region.")]


def read_option(option: str, reader: Reader[T], text: str) -> T:
    try:
        return reader.read(text)
    except ValueError:
        raise SluiceError(f"{option} takes {reader.allowed}.") from None

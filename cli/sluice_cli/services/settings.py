"""`sluice config`: the settings in SSM, checked with the readers that the functions use."""

import difflib
import getpass
import json
import sys
from contextlib import suppress
from typing import Any

import attrs
from attrs import asdict, frozen
from rich.table import Table

from sluice.aws.calls import CONFIG, calling
from sluice.aws.ssm import SsmParameters
from sluice.ports import Secret, SluiceError
from sluice.settings import Reader, read_value
from sluice_cli.commands.terminal import out, printable, say
from sluice_cli.services.meanings import MEANINGS, PARTS
from sluice_cli.services.stack import Stack

MAX_BYTES = 8192  # SSM
HIDDEN = "(secret)"


@frozen
class Effective:
    name: str
    value: str | None
    source: str
    meaning: str
    problem: str = ""


def parts_of(stack: Stack) -> list[str]:
    return [function.lower() for function in stack.functions()]


def parameters_of(stack: Stack, part: str) -> SsmParameters:
    prefix = f"{stack.output('SettingsPrefix')}/{part}"
    return SsmParameters(stack.session.client("ssm", config=CONFIG), prefix)


def resolve(typed: str, prefix: str) -> str:
    """Takes part/name, part.name, a parameter's whole path, or a name that only one part has."""
    if len((typed := typed.strip()).replace("=", " ").split()) != 1:  # The rest may be a secret.
        raise SluiceError("Give the setting's name by itself, and any value after a space.")
    path = typed.removeprefix(prefix + "/").strip("/")
    if path.count("/") > 1:
        raise SluiceError(f"{typed} is not under {prefix}, this stack's path. Give --stack.")
    name = path.lower().replace(".", "/").replace("-", "_")
    found = [each for each in MEANINGS if name in (each, each.partition("/")[2])]
    if len(found) == 1:
        return found[0]
    near = " or ".join(found) or nearest(name)
    raise SluiceError(f"{typed!r} does not name one setting. Did you mean {near}?")


def nearest(name: str) -> str:
    return difflib.get_close_matches(name.lower(), MEANINGS, n=1, cutoff=0)[0]


def effective(stack: Stack, part: str, *, reveal: bool = False) -> list[Effective]:
    fields = attrs.fields_dict(PARTS[part])
    stored, found = parameters_of(stack, part).read(fields), []
    for short, field in fields.items():
        name, reader = f"{part}/{short}", field.metadata["reader"]
        if (text := stored.get(short)) is None:
            default = field.metadata["default"]
            problem = "" if default is not None else f"It is not set. It must be {reader.allowed}."
            source = "not set" if problem else "default"
            found.append(Effective(name, default, source, MEANINGS[name], problem))
            continue
        is_hidden = (reader.is_secret or isinstance(text, Secret)) and not reveal
        shown = HIDDEN if is_hidden else text.strip()
        found.append(Effective(name, shown, "SSM", MEANINGS[name], _problem(reader, text)))
    return found


def list_all(stack: Stack, *, as_json: bool) -> None:
    found = [each for part in parts_of(stack) for each in effective(stack, part)]
    if as_json:
        print(json.dumps([asdict(each) for each in found], indent=2))
        return
    table = Table("Setting", "Value", "Source", "Meaning", box=None, pad_edge=False)
    table.columns[0].no_wrap = True
    for each in found:
        cells = each.name, printable(each.value or ""), each.source, each.problem or each.meaning
        table.add_row(*cells, style="red" if each.problem else "bold" * (each.source == "SSM"))
    out.print(table, soft_wrap=False)


def get(stack: Stack, typed: str, *, reveal: bool, as_json: bool) -> None:
    name = resolve(typed, stack.output("SettingsPrefix"))
    [found] = [e for e in effective(stack, name.partition("/")[0], reveal=reveal) if e.name == name]
    if as_json:
        print(json.dumps(asdict(found), indent=2))
    else:
        for line in (found.value or "").splitlines():
            say(line)
    if found.problem:
        raise SluiceError(f"{name}: {found.problem}")


def put(stack: Stack, typed: str, value: str | None) -> None:
    prefix = stack.output("SettingsPrefix")
    part, _, short = (name := resolve(typed, prefix)).partition("/")
    reader = attrs.fields_dict(PARTS[part])[short].metadata["reader"]
    stack.announce()
    text = _ask(name, is_secret=reader.is_secret) if value in (None, "-") else str(value).strip()
    if not text:
        raise SluiceError(f"The value is empty. For the default: sluice config unset {name}")
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise SluiceError(f"SSM holds {MAX_BYTES:,} bytes at most. Nothing was written.")
    if problem := _problem(reader, text):
        raise SluiceError(f"{name}: {problem} Nothing was written.")
    _write(stack, path := f"{prefix}/{name}", text, is_secret=reader.is_secret)
    effect = "It takes effect within a minute." if part in parts_of(stack) else "That part is off."
    say(f"Set {path}. {effect}")


def unset(stack: Stack, typed: str) -> None:
    prefix = stack.output("SettingsPrefix")
    path = f"{prefix}/{resolve(typed, prefix)}"
    stack.announce()
    ssm = stack.session.client("ssm", config=CONFIG)
    with calling(f"delete {path}"), suppress(ssm.exceptions.ParameterNotFound):
        ssm.delete_parameter(Name=path)
    say(f"{path} is not set now.")


def _write(stack: Stack, path: str, text: str, *, is_secret: bool) -> None:
    """What is encrypted stays so, under the same key."""
    ssm = stack.session.client("ssm", config=CONFIG)
    storage: dict[str, Any] = {"Type": "SecureString" if is_secret else "String"}
    with calling(f"write {path}"):
        with suppress(ssm.exceptions.ParameterNotFound):
            if ssm.get_parameter(Name=path)["Parameter"]["Type"] == "SecureString":
                pages = ssm.get_paginator("describe_parameters").paginate(
                    ParameterFilters=[{"Key": "Name", "Option": "Equals", "Values": [path]}]
                )
                storage["Type"] = "SecureString"
                if key := next(pages.search("Parameters[].KeyId"), None):
                    storage["KeyId"] = key
        # This tier is free up to 4 KB.
        ssm.put_parameter(
            Name=path, Value=text, Overwrite=True, Tier="Intelligent-Tiering", **storage
        )


def _ask(name: str, *, is_secret: bool) -> str:
    if sys.stdin.isatty():
        return (getpass.getpass if is_secret else input)(f"{name}: ").strip()
    try:
        return sys.stdin.buffer.read(4 * MAX_BYTES).decode("utf-8-sig").strip()
    except UnicodeError:
        raise SluiceError("Standard input is not UTF-8. Nothing was written.") from None


def _problem(reader: Reader[object], text: str) -> str:
    try:
        read_value(reader, text)
    except ValueError:
        return f"The value is not allowed. It must be {reader.allowed}."
    return ""

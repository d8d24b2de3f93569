"""Reads a rejects file back: drops the reserved columns, and undoes what rejects.py did."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from attrs import evolve

from sluice.processor.files import escapes, members
from sluice.processor.files.model import BadFile, Row, csv_line
from sluice.processor.files.rejects import EXTRA, MISSING, RECORD, TYPES, continuation, is_reserved
from sluice.processor.payload import parse
from sluice.processor.settings import RESERVED

_HAS_EXTRA = f"It could not be read before. Correct it, and then empty {EXTRA}."


def json_row(number: int, text: str) -> Row:
    """Reads one JSON record, without its reserved fields."""
    is_uncorrected = False
    while True:
        try:
            value = parse(text)
        except ValueError as error:
            problem = f"It is not one line of JSON: {error}."
            return Row(number, text, problem, is_uncorrected=is_uncorrected)
        if not (RESERVED in text and isinstance(value, dict) and any(map(is_reserved, value))):
            return Row(number, text)
        if not (isinstance(record := value.get(RECORD), str) and record.strip()):
            break
        text, is_uncorrected = record.strip(), True
    if str(value.get(EXTRA) or "").strip():
        return Row(number, text, _HAS_EXTRA, is_uncorrected=True)
    if all(map(is_reserved, value)):
        return Row(number, text, f"It has only reserved fields, whose names start with {RESERVED}.")
    return Row(number, members.join(m for m in members.split(text) if not is_reserved(m[0])))


def restored(rows: Iterable[Row], header: Sequence[str]) -> Iterator[Row]:
    """`rows` are those of a table in which some of the names in `header` are reserved."""
    names = [escapes.without_codes(escapes.without_apostrophe(name)) for name in header]
    columns = tuple(name for name in names if not is_reserved(name))
    is_json = TYPES in names or RECORD in names
    for row in rows:
        if not (columns or is_json):
            raise BadFile(f"It has only reserved columns, whose names start with {RESERVED}.")
        coded = dict(zip(names, map(escapes.without_apostrophe, row.cells), strict=False))
        values = {name: _value(name, coded) for name in columns if name in coded}
        if row.problem and is_json:
            yield Row(row.number, row.raw, row.problem)
        elif row.problem:
            yield Row(row.number, row.raw, row.problem, columns, list(values.values()))
        elif record := _value(RECORD, coded).strip():
            found = json_row(row.number, record)
            yield evolve(found, is_uncorrected=bool(found.problem))
        elif not "".join([*values.values(), coded.get(TYPES, ""), coded.get(EXTRA, "")]).strip():
            continue
        elif is_json:
            yield _json_record(row.number, values, _value(TYPES, coded))
        else:
            yield _table_row(row.number, columns, list(values.values()), coded)


def _value(name: str, coded: Mapping[str, str]) -> str:
    pieces = [coded.get(name, "")]
    while pieces[-1] and (piece := coded.get(continuation(name, len(pieces) + 1))):
        pieces.append(piece)
    return escapes.without_codes("".join(pieces))


def _table_row(
    number: int, columns: tuple[str, ...], cells: list[str], coded: Mapping[str, str]
) -> Row:
    missing = [name for name in columns if coded[name] == MISSING]
    extra = _value(EXTRA, coded)
    if not (missing or extra.strip()):
        return Row(number, "", "", columns, cells)
    if missing:
        problem = f"It has no {missing[0][:80]!r}. Replace {MISSING} with a value, or delete it."
        cells = ["" if name in missing else cell for name, cell in zip(columns, cells, strict=True)]
        while cells and columns[len(cells) - 1] in missing:
            cells.pop()
    else:
        problem, cells = _HAS_EXTRA, [*cells, extra]
    return Row(number, csv_line(cells), problem, columns, cells, is_uncorrected=True)


def _json_record(number: int, values: Mapping[str, str], listed: str) -> Row:
    types, problem = None, ""
    with suppress(ValueError):
        types = parse(listed.strip() or "{}")
    if not isinstance(types, dict):
        types, problem = {}, f"Its {TYPES} is not a JSON object."
    # A field that the record did not have is added only if its cell has been filled in.
    types |= {name: "text" for name, value in values.items() if value and name not in types}
    fields = []
    for name in (name for name in types if name in values):
        text = values[name].strip()
        if types[name] == "null" and text in ("", "null"):
            text = "null"
        elif types[name] != "json":
            text = members.quoted(values[name])
        else:
            text = text.lower() if text.lower() in ("true", "false") else text
            try:
                parse(text)
            except ValueError:
                problem = f"Its {name[:80]!r} is not JSON. Write null, or put text in quotes."
        fields.append((name, text))
    # Without its last brace, the text of a record with a problem cannot pass for JSON later.
    raw = members.join(fields)
    return Row(number, raw[:-1] if problem else raw, problem, is_uncorrected=bool(problem))

"""An upload's answers in a temporary database, where each row can look up its own.

A retried row can share a call with any other, so the answers do not come in the rows' order.
"""

import base64
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import suppress

from jmespath.parser import ParsedResult

from sluice.processor.files.members import Json
from sluice.processor.kept.state import Answer, link_to
from sluice.processor.payload import parse
from sluice_cli.services.uploads.answer_items import items_in

MASKED = "One of Sluice's credentials was in the answer, and is replaced by [secret]."
_SCHEMA = """
    CREATE TABLE names (name TEXT PRIMARY KEY, is_own);
    CREATE TABLE repeats (row_index INTEGER PRIMARY KEY, link);
    CREATE TABLE calls (name TEXT PRIMARY KEY, columns, body, is_json);
    CREATE TABLE records (link TEXT PRIMARY KEY, name, row, at, position, item, is_json);
    CREATE INDEX by_row ON records (row, at);
"""
_LOOK_UP = """
    SELECT columns, position, coalesce(item, body), coalesce(records.is_json, calls.is_json)
    FROM records JOIN calls USING (name) WHERE
"""


class AnswerTable:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # With no name, it is a file that is deleted when closed.
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    def want(self, names: Iterable[str], *, is_own: bool) -> None:
        """An answer is not the upload's own if only a repeated row points to it."""
        entries = ((name, is_own) for name in names)
        self._db.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", entries)

    def add_repeat(self, index: int, link: str) -> None:
        self._db.execute("INSERT INTO repeats VALUES (?, ?)", (index, link))

    def count_wanted(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM names").fetchone()[0])

    def wanted(self) -> Iterator[tuple[str, bool]]:
        return self._db.execute("SELECT name, is_own FROM names")

    def add(
        self, name: str, answer: Answer, body: bytes, path: ParsedResult | None, *, is_own: bool
    ) -> None:
        columns = {"sluice_status": str(answer.status or "")}
        try:
            text = _json_or_text(body.decode("utf-8-sig"))
        except UnicodeDecodeError:
            text, columns["sluice_encoding"] = base64.b64encode(body).decode(), "base64"
        columns["sluice_headers"] = json.dumps(answer.headers)
        if answer.has_masks:
            columns["sluice_reason"] = MASKED
        is_json = isinstance(text, Json)
        items = items_in(Json(text), answer, path) if is_json and answer.batch_size else None
        call = name, json.dumps(columns), None if items else text, is_json
        self._db.execute("INSERT INTO calls VALUES (?, ?, ?, ?)", call)
        for at, record in enumerate(answer.records):
            position = record.position if answer.batch_size and not items else None
            item = (_encoded(items[at]), isinstance(items[at], Json)) if items else (None, None)
            place = link_to(name, at), name, record.row if is_own else None, answer.at, position
            self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?)", (*place, *item))

    def columns_of(self, index: int, row: int) -> dict[str, str]:
        """From the row's latest answer, or from that of the record which it repeats."""
        repeated = "link = (SELECT link FROM repeats WHERE row_index = ?)"
        found = (
            self._db.execute(f"{_LOOK_UP} row = ? ORDER BY at DESC LIMIT 1", (row,)).fetchone()
            or self._db.execute(f"{_LOOK_UP} {repeated}", (index,)).fetchone()
        )
        if not found:
            return {}
        stored, position, text, is_json = found
        text = text.decode(errors="surrogatepass") if isinstance(text, bytes) else text
        columns: dict[str, str] = json.loads(stored)
        columns["sluice_answer"] = Json(text) if is_json else text
        columns["sluice_headers"] = Json(columns["sluice_headers"])
        return columns if position is None else columns | {"sluice_position": str(position)}


def _json_or_text(text: str) -> str:
    """JSON can have a line break only between its values, where none is needed."""
    with suppress(ValueError):
        parse(text)
        return Json(re.sub(r"[\r\n]\s*", "", text.strip()))
    return text


def _encoded(item: str) -> bytes:
    """A JSON string may hold half of a surrogate pair, which SQLite refuses as text."""
    return item.encode(errors="surrogatepass")

"""Writes a file of rows whole or not at all."""

import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from sluice.ports import SluiceError
from sluice.processor.files.rejects import Annotated
from sluice_cli.services.uploads.spreadsheets import write_rows


def save_rows(path: Path, rows: Iterable[Annotated]) -> None:
    """An older file is replaced only by a complete one."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise SluiceError(f"There is no folder {target.parent}.")
    if target.exists() and not target.is_file():
        raise SluiceError(f"{path} is not an ordinary file.")
    with TemporaryDirectory(prefix=".sluice-", dir=target.parent) as folder:
        draft, spool = Path(folder, f"draft{path.suffix}"), Path(folder, "rows")

        def spooled() -> Iterator[Annotated]:
            """The writer makes two passes, and an open upload could change between them."""
            if not spool.exists():
                with spool.open("wb") as file:
                    for row in rows:
                        pickle.dump(row, file)
            with spool.open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)

        try:
            write_rows(draft, spooled)
        except SluiceError as error:
            raise SluiceError(str(error).replace(str(draft), str(path))) from error
        draft.replace(target)

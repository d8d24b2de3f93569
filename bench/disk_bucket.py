"""A fake bucket in a folder. In memory, its objects would count as those of the code measured."""

from collections.abc import Iterator
from pathlib import Path

from tests.support.fakes import FakeBucket


class DiskBucket(FakeBucket):
    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = Path(folder)

    def put_bytes(self, key: str, content: bytes) -> None:
        (path := self._folder / key).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)

    def put_many(self, texts: dict[str, str]) -> None:
        for key, text in texts.items():
            self.put_bytes(key, text.encode())

    def get_bytes(self, key: str) -> bytes:
        return (self._folder / key).read_bytes()

    def get(self, key: str) -> str:
        return self.get_bytes(key).decode()

    def pages(self, prefix: str) -> Iterator[list[str]]:
        return ([prefix + path.name] for path in (self._folder / prefix).iterdir())

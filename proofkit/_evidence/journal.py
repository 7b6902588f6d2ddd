"""A cell's journal: events appended to scratch as they happen, so that they outlive a worker that is killed."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from attrs import frozen

from proofkit._evidence import codec
from proofkit._evidence.events import Caution
from proofkit._lines import append_line, read_lines
from proofkit._secrets.names import MIN_SECRET_LENGTH
from proofkit._secrets.secret import Secret

T = TypeVar("T")


@frozen
class Shown:
    """Never published: text that was legible in a still or recording. Sealing withholds the file if it is a secret."""

    file: str
    text: str


@frozen
class Port:
    number: int


@frozen
class Journal:
    """Safe to use from any thread or process, since each event is one appending write."""

    folder: Path  # proofkit's own corner of the cell's scratch; each package keeps to a subfolder
    origin: float  # the cell's beginning as Unix time, the one clock that Python, Node and Chromium share

    @classmethod
    def begin(cls, folder: Path) -> "Journal":
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(folder, time.time())

    def now(self) -> float:
        return self.at(time.time())

    def at(self, unix_time: float) -> float:
        return round(unix_time - self.origin, 3)

    def media(self, file: str) -> Path:
        """Where a still's or a recording's `file` waits to be sealed."""
        path = self.folder / "media" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def add(self, event: object) -> None:
        append_line(self._file(type(event)), codec.to_json(event))

    def add_secret(self, name: str, value: str) -> None:
        """Register a secret that proofkit came across. One that is too short to redact only gets a warning."""
        if len(value.strip()) >= MIN_SECRET_LENGTH:
            self.add(Secret(name, value))
        elif value.strip():
            short = f"The secret {name!r} has under {MIN_SECRET_LENGTH} characters, so it is not redacted."
            self.add(Caution(message=f"{short} Use a longer value."))

    def read(self, kind: type[T]) -> Iterator[T]:
        """The events of one kind so far, in order."""
        return (codec.from_json(data, kind) for data in read_lines(self._file(kind)))

    def _file(self, kind: type) -> Path:
        return self.folder / f"{kind.__name__}.jsonl"

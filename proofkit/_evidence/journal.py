"""A cell's journal: events appended to scratch as they happen, so that they outlive a worker that is killed."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from attrs import frozen

from proofkit._evidence import codec
from proofkit._evidence.credentials import MIN_SECRET_LENGTH
from proofkit._evidence.events import Caution

T = TypeVar("T")


@frozen
class Secret:
    """Never published: it tells sealing what to redact."""

    name: str
    value: str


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
        # The line break comes first, so that an event cut short by a kill or a full disk does not swallow the next.
        line = ("\n" + json.dumps(codec.to_json(event))).encode()
        descriptor = os.open(self._file(type(event)), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            while line:
                line = line[os.write(descriptor, line) :]
        finally:
            os.close(descriptor)

    def add_secret(self, name: str, value: str) -> None:
        """Register a secret that proofkit came across. One that is too short to redact only gets a warning."""
        if len(value.strip()) >= MIN_SECRET_LENGTH:
            self.add(Secret(name, value))
        elif value.strip():
            short = f"The secret {name!r} has under {MIN_SECRET_LENGTH} characters, so it is not redacted."
            self.add(Caution(message=f"{short} Use a longer value."))

    def read(self, kind: type[T]) -> Iterator[T]:
        """The events of one kind so far, in order."""
        if not self._file(kind).exists():
            return
        with self._file(kind).open("rb") as lines:
            for line in lines:
                try:
                    data = json.loads(line)
                except ValueError:
                    continue
                yield codec.from_json(data, kind)

    def _file(self, kind: type) -> Path:
        return self.folder / f"{kind.__name__}.jsonl"

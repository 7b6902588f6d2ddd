"""A cell's journal: events appended to scratch as they happen, so that they outlive a worker that is killed."""

import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from attrs import evolve, frozen

from proofkit._evidence import codec
from proofkit._evidence.events import Caution
from proofkit._lines import append_line, read_lines
from proofkit._scenario.running import running_line
from proofkit._secrets import MIN_SECRET_LENGTH, Redactor, Secret, environment_secrets
from proofkit._secrets.names import stands_out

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
    scenario: Path | None = None  # if given, each step is stamped with the line of it that was running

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

    def add(self, event: Any) -> None:
        if self.scenario and getattr(event, "line", None) == "":
            event = evolve(event, line=self.line())
        append_line(self.file(type(event)), codec.plain(event))

    def line(self) -> str:
        """Of the scenario, the one that is running."""
        return running_line(self.scenario) if self.scenario else ""

    def add_secret(self, name: str, value: str) -> None:
        """Register a secret that proofkit came across. One that could be an ordinary word only gets a warning."""
        if stands_out(value.strip()):
            self.add(Secret(name, value))
        elif value.strip():
            short = f"The secret {name!r} has under {MIN_SECRET_LENGTH} characters and could be an ordinary word"
            self.add(Caution(message=f"{short}, so it is redacted only beside its name. Use a longer value."))

    def add_secrets(self, secrets: Iterable[Secret]) -> None:
        for secret in secrets:
            self.add_secret(secret.name, secret.value)

    def redactor(self) -> Redactor:
        """One that knows the environment's secrets, and those registered so far."""
        return Redactor([*self.read(Secret), *environment_secrets()])

    def kinds(self) -> set[str]:
        """The names of those that it holds."""
        return {name.removesuffix(".jsonl") for name in os.listdir(self.folder)}

    def read(self, kind: type[T]) -> Iterator[T]:
        """The events of one kind so far, in order."""
        return (codec.from_json(data, kind) for data in read_lines(self.file(kind)))

    def file(self, kind: type) -> Path:
        return self.folder / f"{kind.__name__}.jsonl"

"""The transcript that is being written. Apps start an agent many times, and kill it without warning."""

import contextlib
import fcntl
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from proofkit._errors import UsageError
from proofkit._evidence.stored import write_atomically
from proofkit._scenario import transcript
from proofkit._scenario.transcript import Line
from proofkit._secrets import Redactor, Secret

_FIXED = ("type", "kind", "recorded", "schema")


class TranscriptWriter:
    def __init__(self, path: Path) -> None:
        self._path = path.resolve()
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"{path} cannot be written: {error.strerror}. Name another file.") from None
        if not os.access(self._path.parent, os.W_OK):
            raise UsageError(f"{path} cannot be written: its folder is read-only. Name another file.")
        try:
            self.earlier_turns = len(transcript.parse(self._path, self._read()))
        except UsageError as error:
            raise UsageError(f"{error}\nTurns can be added only to a transcript. Name a new file.") from None

    def add(self, turn: list[Line], secrets: Iterable[Secret]) -> None:
        """Put a turn in its place by the time of its prompt. Earlier turns too lose the secrets that are known now."""
        with self._locked():
            lines = list(self._read().values())
            later = (index for index, line in enumerate(lines) if str(line.get("recorded", "")) > turn[0]["recorded"])
            place = next(later, len(lines))
            lines[place:place] = turn
            text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in redacted(lines, secrets))
            write_atomically(self._path, text.encode(errors="backslashreplace"))

    def _read(self) -> dict[int, Line]:
        return transcript.read_lines(self._path) if self._path.exists() else {}

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        folder = os.open(self._path.parent, os.O_RDONLY)  # not the file itself, which is replaced
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)


def redacted(lines: list[Line], known: Iterable[Secret]) -> list[Line]:
    speeches = [[line for line in lines if line["type"] == kind] for kind in ("say", "think")]
    redactor = Redactor(known)
    redactor.learn({"lines": lines, "speeches": ["".join(line["text"] for line in each) for each in speeches]})
    for chunks in speeches:
        for line, text in zip(chunks, _redacted_together([line["text"] for line in chunks], redactor), strict=True):
            line["text"] = text
    return [
        {name: value if name in _FIXED else redactor.record(value) for name, value in line.items()} for line in lines
    ]


def _redacted_together(chunks: list[str], redactor: Redactor) -> list[str]:
    """A stream may cut a secret anywhere. The chunks that share one are joined into the first, and the rest emptied."""
    if len(chunks) < 2 or (whole := redactor.text("".join(chunks))) == "".join(chunks):
        return chunks
    for cut in sorted(range(1, len(chunks)), key=lambda cut: abs(2 * cut - len(chunks))):
        if redactor.text("".join(chunks[:cut])) + redactor.text("".join(chunks[cut:])) == whole:
            return _redacted_together(chunks[:cut], redactor) + _redacted_together(chunks[cut:], redactor)
    return [whole, *[""] * (len(chunks) - 1)]

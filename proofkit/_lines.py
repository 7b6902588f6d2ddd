"""Files of JSON lines that stay readable when their writer is killed or the disk fills."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def append_line(file: Path, value: object) -> None:
    """One appending write, so threads and processes may share the file."""
    # The line break comes first, so that a line which was cut short does not swallow the next.
    line = b"\n" + json.dumps(value).encode()
    with open(file, "ab", buffering=0, opener=private) as lines:
        while line:
            line = line[lines.write(line) :]


def read_lines(file: Path) -> Iterator[Any]:
    """A line that a kill cut short, or that is still being written, is left out."""
    try:
        lines = file.open("rb")
    except FileNotFoundError:
        return
    with lines:
        for line in lines:
            try:
                yield json.loads(line)
            except ValueError:
                continue


def private(path: str, flags: int) -> int:
    """An opener that makes files for their owner's eyes only."""
    return os.open(path, flags, 0o600)

"""Files of JSON lines that stay readable when their writer is killed or the disk fills."""

import json
import os
from pathlib import Path
from typing import Any


def append(file: Path, value: object) -> None:
    # The line break comes first, so that a line which was cut short does not swallow the next.
    with open(file, "ab", opener=private) as lines:
        lines.write(b"\n" + json.dumps(value).encode())


def read(file: Path) -> list[Any]:
    try:
        lines = file.read_bytes().splitlines()
    except FileNotFoundError:
        return []
    values = []
    for line in lines:
        try:
            values.append(json.loads(line))
        except ValueError:
            continue
    return values


def private(path: str, flags: int) -> int:
    """An opener that makes files for their owner's eyes only."""
    return os.open(path, flags, 0o600)

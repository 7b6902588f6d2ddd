"""Messages between processes that know only a path in common."""

import json
import os
import select
from pathlib import Path
from typing import Any


class Channel:
    """A named pipe of short JSON lines. Each party opens both ends, so neither waits for the other to be there."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            os.mkfifo(path, 0o600)
        self._pipe = open(path, "r+b", buffering=0)  # noqa: SIM115
        self._poll = select.poll()
        self._poll.register(self._pipe, select.POLLIN)

    def send(self, message: object) -> None:
        self._pipe.write(f"{json.dumps(message)}\n".encode())

    def receive(self, timeout: float | None = None) -> Any:
        """None if nothing came in time."""
        has_come = self._poll.poll(None if timeout is None else max(timeout, 0) * 1000)
        return json.loads(self._pipe.readline()) if has_come else None

    def close(self) -> None:
        self._pipe.close()

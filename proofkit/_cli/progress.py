"""Progress on standard error: a live display on a terminal, plain lines elsewhere."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from proofkit._cli import terminal
from proofkit._engine.progress import Progress

_COLOURS = {"pass": "green", "bug": "red", "other": "yellow", "broken": "yellow", "failed": "yellow"}


@contextlib.contextmanager
def shown_progress() -> Iterator[Progress]:
    console = Console(stderr=True, highlight=False)
    if not sys.stderr.isatty() or console.is_dumb_terminal:
        yield _Lines()
        return
    display = _Display(console)
    with Live(
        console=console, get_renderable=display.running, transient=True, refresh_per_second=4, redirect_stdout=False
    ):
        yield display


class _Lines:
    def __init__(self) -> None:
        self._began: dict[str, float] = {}
        self._in_turn = threading.Lock()

    def began(self, task: str) -> None:
        self._began[task] = time.monotonic()
        self.say(f"{task}: started")

    def ended(self, task: str, result: str) -> None:
        self.say(f"{task}: {result} ({time.monotonic() - self._began.pop(task):.1f} s)")

    def say(self, news: str) -> None:
        with self._in_turn:
            terminal.say(news)


class _Display:
    """What has ended scrolls by above what is running."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._began: dict[str, float] = {}
        self._spinner = Spinner("dots", style="cyan")

    def began(self, task: str) -> None:
        self._began[task] = time.monotonic()

    def ended(self, task: str, result: str) -> None:
        seconds = f" ({time.monotonic() - self._began.pop(task):.1f} s)"
        self._console.print(
            Text.assemble(f"  {terminal.inert(task)}: ", (result, _COLOURS.get(result, "")), (seconds, "dim"))
        )

    def say(self, news: str) -> None:
        self._console.print(Text(terminal.inert(news)))

    def running(self) -> Table:
        table = Table.grid(padding=(0, 1))
        for task, began in list(self._began.items()):
            table.add_row(self._spinner, Text(terminal.inert(task)), Text(f"{time.monotonic() - began:.0f} s", "dim"))
        return table

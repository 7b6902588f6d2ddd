"""Progress on standard error: a live display on a terminal, plain lines elsewhere."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from proofkit._cli import terminal
from proofkit.progress import BuildEnded, BuildStarted, CellEnded, CellStarted, Event, Notice

_COLOURS = {"pass": "green", "bug": "red", "other": "yellow", "broken": "yellow", "failed": "yellow"}


@contextlib.contextmanager
def shown_progress(*, each_cell: bool) -> Iterator[Callable[[Event], None]]:
    running: dict[str, float] = {}
    is_live = sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            say(f"Warning: {event.message}" if event.warning else event.message, "yellow" if event.warning else "")
        elif isinstance(event, BuildStarted | CellStarted):
            running[_task(event)] = time.monotonic()
            if not is_live and (each_cell or isinstance(event, BuildStarted)):
                say(f"{_task(event)}: started", "")
        else:
            seconds = time.monotonic() - running.pop(_task(event))
            if each_cell or isinstance(event, BuildEnded):
                say(f"{_task(event)}: {event.result} ({seconds:.1f} s)", _COLOURS.get(event.result, ""))

    with _live(running) if is_live else contextlib.nullcontext(lambda text, _: terminal.say(text)) as say:
        yield show


def _task(event: BuildStarted | BuildEnded | CellStarted | CellEnded) -> str:
    if isinstance(event, BuildStarted | BuildEnded):
        return f"build {event.side} ({event.commit})"
    return f"{event.proof} {event.cell}"


@contextlib.contextmanager
def _live(running: dict[str, float]) -> Iterator[Callable[[str, str], None]]:
    """What has ended scrolls by above what is running."""
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.table import Table
    from rich.text import Text

    console, spinner = Console(stderr=True, highlight=False), Spinner("dots", style="cyan")

    def table() -> Table:
        table = Table.grid(padding=(0, 1))
        for task, began in list(running.items()):
            table.add_row(spinner, Text(terminal.inert(task)), Text(f"{time.monotonic() - began:.0f} s", "dim"))
        return table

    with Live(console=console, get_renderable=table, transient=True, refresh_per_second=4, redirect_stdout=False):
        yield lambda text, colour: console.print(Text(terminal.inert(text), colour))

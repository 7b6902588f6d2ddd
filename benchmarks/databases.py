"""A cell's own PostgreSQL, against `initdb` and a start. Run it as `python -m benchmarks.databases`.

Both are timed until the server takes queries, in turns. The plain way gets `--no-sync` and `fsync=off` too.
"""

import contextlib
import os
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from proofkit._servers.databases import postgres_folder, start_postgres
from tests.processes.conftest import Cell

ROUNDS = 11
NOT_ROOT = "unshare --user --map-user=65534" if os.geteuid() == 0 else ""


def plain(cell: Cell) -> None:
    program = f"{NOT_ROOT} {postgres_folder()}"
    cell.programs.command(f"{program}/initdb -D {{scratch}}/data --auth=trust --locale=C --encoding=UTF8 --no-sync")
    start = f"{program}/postgres -D {{scratch}}/data -h 127.0.0.1 -p {{port}} -k '' -F"
    cell.programs.server("postgres", start, ready=re.compile("ready to accept connections"))


def own(cell: Cell) -> None:
    start_postgres(cell.programs, cell.journal, cell.scratch, "postgres")


def seconds(start: Callable[[Cell], None]) -> float:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Cell(Path(folder))) as cell:
        began = time.monotonic()
        start(cell)
        return time.monotonic() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["PROOFKIT_CACHE_DIR"] = cache
        print(f"the first run.postgres(), which makes the template: {seconds(own):.2f} s")
        pairs = [(seconds(plain), seconds(own)) for _ in range(ROUNDS)]
    slow, quick = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(ours / theirs for theirs, ours in pairs)
    print(f"initdb and a start: {slow:.2f} s; run.postgres(): {quick:.2f} s; {ratio:.2f}× over {ROUNDS} pairs")


if __name__ == "__main__":
    main()

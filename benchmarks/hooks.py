"""What the Python hook costs, beside the same app unhooked. Run it as `python -m benchmarks.hooks [PYTHON]`.

The real app is Radicale, as pinned in scenarios/radicale; the first run installs it under .tools/.
`benchmarks.node_hooks` does the same for Node.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks._paired import compare
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.fault import Fault
from proofkit.effects import Return
from tests.faults.cell import Cell, version_of
from tests.support.scenarios import SCENARIOS
from tests.support.tools import TOOLS

ROUNDS = 100
CALLS = """
    import json, math, timeit

    def other(x): return x
    def disarmed(x): return x
    def spent(x): return x
    def spent_at_exit(x): return x
    def spent_with_when(x): return x

    calls = [other, disarmed, spent, spent_at_exit, spent_with_when, math.fabs, id]
    best = [min(timeit.repeat("f(1)", globals={"f": f}, number=20_000, repeat=25)) for f in calls]
    print(json.dumps({f.__name__: seconds / 20_000 * 1e6 for f, seconds in zip(calls, best)}))
"""
LOAD = "radicale.item:read_components"
EDGES = [
    "builtins:open",
    "os:open",
    "os:replace",
    "os:rename",
    "os:remove",
    "os:mkdir",
    "os:fsync",
    "os:write",
    "os:kill",
    "shutil:copyfile",
    "shutil:rmtree",
    "socket:socket.connect",
    "socket:socket.sendall",
    "socket:socket.recv",
    "socket:getaddrinfo",
    "subprocess:Popen",
    "sqlite3:connect",
    "sqlite3:Connection.commit",
    "sqlite3:Cursor.execute",
    "http.client:HTTPConnection.request",
    "smtplib:SMTP.connect",
    "psycopg2:connect",
    "pymysql:connect",
    "redis:Redis.execute_command",
    "requests:Session.send",
    "httpx:Client.send",
]
RADICALE = "-m radicale --config= --auth-type=none --logging-level=info --storage-filesystem-folder=store"


@contextmanager
def new_cell(python: str) -> Iterator[Cell]:
    with tempfile.TemporaryDirectory() as temporary, Loop() as loop:
        folder = Path(temporary)
        with Cell(python, folder, Journal.begin(folder / "scratch" / ".proofkit"), loop) as cell:
            yield cell


def calls(python: str) -> None:
    with new_cell(python) as cell:
        cell.write({"app.py": CALLS})
        cell.aim(
            Fault("app:disarmed", armed=False),
            Fault("app:spent", Return(0)),
            Fault("app:spent_at_exit", Return(0), at="exit"),
            Fault("app:spent_with_when", Return(0), when="x == 1"),
            Fault("math:fabs", Return(0)),
        )
        plain, hooked = json.loads(cell.plain().stdout), cell.run()
    print(f"Python {version_of(python)}\n{'one call':16} {'unhooked':>11} {'hooked':>11}")
    for name in plain:
        print(f"{name:16} {plain[name]:8.3f} µs {hooked[name]:8.3f} µs")
    print("(fabs is a spent target in C; id stands for the operations that Python audits, which the hook listens to)")


def radicale_python(python: str) -> str:
    environment = TOOLS / f"radicale-{version_of(python)}"
    if not (environment / "bin/radicale").exists():
        subprocess.run([python, "-m", "venv", environment], check=True)
        requirements = SCENARIOS / "radicale/base/requirements.txt"
        subprocess.run([environment / "bin/pip", "install", "--quiet", "-r", requirements], check=True)
    return str(environment / "bin/python")


def time_to_start(cell: Cell, port: int, *, hooked: bool) -> tuple[float, float]:
    """Seconds of the clock and of the processor until Radicale is ready."""
    argv = [cell.python, *RADICALE.split(), f"--hosts=127.0.0.1:{port}"]
    began = time.perf_counter()
    env = cell.injector.prepare("app", argv, cell.env, cell.checkout).env if hooked else cell.env
    with subprocess.Popen(argv, cwd=cell.checkout, env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("Radicale server ready" in line for line in process.stderr)
            wall = time.perf_counter() - began
        finally:
            process.kill()
        usage = os.wait4(process.pid, 0)[2]
    return wall, usage.ru_utime + usage.ru_stime


def start(python: str) -> None:
    for label, faults in (("no fault", []), ("a fault", [LOAD]), (f"{len(EDGES)} edges", EDGES)):
        with new_cell(radicale_python(python)) as cell, Ports() as ports:
            cell.aim(*faults, defects=0)
            port = ports.reserve()
            time_to_start(cell, port, hooked=True)  # warms the caches
            compare(f"Radicale, {label}", partial(time_to_start, cell, port), ROUNDS)
            assert cell.watch.runtimes
            assert not faults or cell.tally.calls or cell.tally.hint.startswith("The app loaded")


if __name__ == "__main__":
    chosen = sys.argv[1] if sys.argv[1:] else sys.executable
    calls(chosen)
    start(chosen)

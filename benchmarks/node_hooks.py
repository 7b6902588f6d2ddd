"""What the Node hook costs, beside the same app unhooked. Run it as `python -m benchmarks.node_hooks [NODE]`.

The real app is Node-RED, as pinned in scenarios/node_red; the first run installs it under .tools/.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks._paired import compare
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.fault import Fault
from proofkit.effects import Return
from tests.faults.node.app import App
from tests.support.npm import installed
from tests.support.scenarios import SCENARIOS

ROUNDS = 40
CALLS = Path(__file__).with_name("node_calls.js")
SETTINGS = {"uiHost": "127.0.0.1", "telemetry": {"enabled": False, "updateNotification": False}}


@contextmanager
def new_app(node: str) -> Iterator[App]:
    with tempfile.TemporaryDirectory() as temporary, Loop() as loop:
        folder = Path(temporary)
        with App(node, folder, Journal.begin(folder / "scratch" / ".proofkit"), loop) as app:
            yield app


def calls(node: str) -> None:
    with new_app(node) as app:
        app.write({"calls.js": CALLS.read_text()})
        app.aim(
            Fault("calls.js:usedUp", Return(0)),
            Fault("calls.js:usedUpAtExit", Return(0), at="exit"),
            Fault("calls.js:disarmed", armed=False),
        )
        plain, hooked = json.loads(app.plain("node calls.js")), app.run("node calls.js")
        print(f"Node {'.'.join(map(str, app.version))}\n{'one call':14} {'unhooked':>11} {'hooked':>11}")
        for name in plain:
            print(f"{name:14} {plain[name]:8.3f} µs {hooked[name]:8.3f} µs")


def time_to_start(app: App, port: int, *, hooked: bool) -> tuple[float, float]:
    """Seconds of the clock and of the processor until Node-RED runs its flows."""
    argv = ["node", "node_modules/node-red/red.js", "--no-telemetry", "-u", str(app.scratch / "red"), "-p", str(port)]
    began = time.perf_counter()
    env = app.injector.prepare("app", argv, app.env, app.checkout).env if hooked else app.env
    with subprocess.Popen(argv, cwd=app.checkout, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Started flows" in line for line in process.stdout)
            return time.perf_counter() - began, sum(psutil.Process(process.pid).cpu_times()[:2])
        finally:
            process.kill()


def start(node: str, label: str, *targets: str) -> None:
    with new_app(node) as app, Ports() as ports:
        (app.checkout / "node_modules").symlink_to(installed(SCENARIOS / "node_red/base/package.json") / "node_modules")
        (app.scratch / "red").mkdir()
        (app.scratch / "red/settings.js").write_text(f"module.exports = {json.dumps(SETTINGS)};")
        app.aim(*targets, defects=0)
        port = ports.reserve()
        time_to_start(app, port, hooked=False)  # warms the disk's cache
        compare(f"Node-RED, {label}", partial(time_to_start, app, port), ROUNDS)
        assert app.tally.hook_missing is None


if __name__ == "__main__":
    chosen = sys.argv[1] if sys.argv[1:] else "node"
    calls(chosen)
    start(chosen, "a fault", "@node-red/util/lib/util.js:cloneMessage")
    start(chosen, "3 built-ins", "node:fs:readFileSync", "node:fs/promises:writeFile", "node:fetch")

"""How soon a replay agent answers. Run it as `python -m benchmarks.agents`."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from proofkit._agents.agents import Agents
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports

STARTS = 30
INITIALIZE = b'{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}\n'


def seconds_to_initialize(path: str, env: dict[str, str]) -> float:
    began = time.perf_counter()
    with subprocess.Popen([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env, bufsize=0) as agent:
        agent.stdin.write(INITIALIZE)
        assert json.loads(agent.stdout.readline())["result"]["protocolVersion"] == 1
        return time.perf_counter() - began


def starts(agents: Agents, folder: Path) -> None:
    path = agents.agent("agent", []).path
    (folder / "sitecustomize.py").write_text("import time; time.sleep(2)")
    for name, env in {"empty environment": {}, "a slow sitecustomize": {"PYTHONPATH": str(folder)}}.items():
        times = [seconds_to_initialize(path, env) for _ in range(STARTS)]
        print(f"spawn to initialize, {name}: median {statistics.median(times):.3f} s, worst {max(times):.3f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, Loop() as loop, Ports() as ports:
        scratch = Path(temporary)
        journal = Journal.begin(scratch / "journal")
        with Agents(journal, loop, ports) as agents:
            starts(agents, scratch)

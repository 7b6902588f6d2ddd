"""How soon a replay agent answers, and what a large HAR costs. Run it as `python -m benchmarks.agents`."""

import base64
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from proofkit._agents.agents import Agents
from proofkit._errors import UsageError
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.saved import MAX_BYTES
from proofkit._standins.standins import StandIns
from tests.standins.hars import ask, entry, pairs

STARTS = 30
HAR_BYTES = 200 * 10**6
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


def write_har(file: Path) -> int:
    """A long browsing session: by size a third each of JSON, scripts and images. Returns the number of entries."""
    rows = [{"id": row, "title": f"Item {row}", "url": f"/items/{row}?view=full", "done": True} for row in range(300)]
    contents = [
        {"mimeType": "application/json", "text": json.dumps(rows)},
        {"mimeType": "text/javascript", "text": "function add(a, b) { return a + b; }\n" * 700},
        {"mimeType": "image/png", "encoding": "base64", "text": base64.b64encode(os.urandom(20_000)).decode()},
    ]
    headers = {"Cookie": "sid=a-recorded-session", **{f"X-Header-{number}": "value" for number in range(15)}}
    count = 0
    with file.open("w") as har:
        har.write('{"log": {"entries": [')
        while har.tell() < HAR_BYTES:
            made = entry(f"/{count}", content=contents[count % 3], request={"headers": pairs(headers)})
            har.write(("," if count else "") + json.dumps(made, indent=2))
            count += 1
        har.write("]}}")
    return count


def large_har(standins: StandIns, folder: Path) -> None:
    count = write_har(file := folder / "large.har")
    began, busy, memory = time.perf_counter(), time.process_time(), psutil.Process().memory_info().rss
    standin = standins.open("large", file)
    assert ask(standin, f"/{count - 1}").status == 200
    took, busy = time.perf_counter() - began, time.process_time() - busy
    kept = (psutil.Process().memory_info().rss - memory) / 10**6
    print(f"200 MB HAR, {count} entries, to its first answer: {took:.1f} s ({busy:.1f} CPU-s), {kept:.0f} MB kept")

    os.truncate(file, MAX_BYTES + 1)
    began = time.perf_counter()
    try:
        standins.open("too large", file)
    except UsageError:
        print(f"HAR over {MAX_BYTES // 2**20} MiB, to its refusal: {time.perf_counter() - began:.4f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, Loop() as loop, Ports() as ports:
        scratch = Path(temporary)
        journal = Journal.begin(scratch / "journal")
        with Agents(journal, loop, ports) as agents, StandIns(journal, loop, ports) as standins:
            starts(agents, scratch)
            large_har(standins, scratch)

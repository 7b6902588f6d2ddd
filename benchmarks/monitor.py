"""What the monitor of system calls costs a busy program. Run it as `python -m benchmarks.monitor`.

Each figure is the least of a few runs, timed inside the program.
"""

import tempfile
from pathlib import Path

from proofkit import Fault, File
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit.effects import DiskFull
from tests.faults.system.cell import Monitored, Shop

ROUNDS = 3
PYTHON = {
    "importing aiohttp and pytest": "import aiohttp, pytest",
    "5,000 writes to one file": 'log = os.open("log", 0o1101)\nfor _ in range(5000): os.write(log, b"a line")',
    "writing 500 files": 'for number in range(500): Path(f"{number:03}.txt").write_text("a")',
    "500 requests": (
        'import http.client\npeer = http.client.HTTPConnection("127.0.0.1", int(os.environ["PEER"]))\n'
        'for _ in range(500): peer.request("GET", "/"), peer.getresponse().read()'
    ),
}
NODE = {"Node, writing 500 files": 'for (let n = 0; n < 500; n++) await fs.promises.writeFile(`${n}.txt`, "a");'}


def seconds(work: str, how: str) -> float:
    with (
        tempfile.TemporaryDirectory() as temporary,
        Loop() as loop,
        Monitored(Path(temporary), Journal.begin(Path(temporary, "scratch/.proofkit")), loop) as cell,
    ):
        if how == "traced":
            cell.trace()
        else:
            cell.aim(*[Fault(File("other"), DiskFull())] * (how == "one fault"))
        cell.peer(Shop())
        if work in NODE:
            timed = f"const began = Date.now(); {NODE[work]} return (Date.now() - began) / 1000;"
            return float(cell.in_node(f"attempt(async () => {{ {timed} }});")[0])
        return float(cell.in_python(f"from time import time\nbegan = time()\n{PYTHON[work]}\nprint(time() - began)"))


def main() -> None:
    for work in (*PYTHON, *NODE):
        least = {how: min(seconds(work, how) for _ in range(ROUNDS)) for how in ("unmonitored", "one fault", "traced")}
        print(f"{work:30}", ", ".join(f"{how} {taken * 1000:.0f} ms" for how, taken in least.items()), flush=True)


if __name__ == "__main__":
    main()

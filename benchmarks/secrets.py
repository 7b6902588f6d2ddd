"""The detector's false alarms and its cost. Run it as `python -m benchmarks.secrets [SAMPLE...]`.

Each sample's proof is run with its scratch kept, and every log of its servers, commands and builds is searched by a
detector that knows no secret. An alarm is true if it hides a value that the run had registered, and false otherwise.
"""

import base64
import hashlib
import re
import shutil
import sys
import sysconfig
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path

from proofkit._evidence import events
from proofkit._evidence.cell import Cell
from proofkit._evidence.journal import Journal
from proofkit._evidence.seal import Unsealed, seal
from proofkit._lines import read_lines
from proofkit._secrets import Redactor, Secret
from tests.support.cli import proofkit
from tests.support.scenarios import SCENARIOS, fast_relay, sample_repo


def alarms(text: str, registered: Redactor) -> Iterator[tuple[bool, str]]:
    """For each line of which something is hidden: whether that was registered, and the line."""
    lines: dict[int, bool] = {}
    for start, end, _ in Redactor().spans(text):
        line = text.rfind("\n", 0, start) + 1
        lines[line] = lines.get(line, True) and registered.knows(text[start:end])
    for line, true in lines.items():
        yield true, text[line:].partition("\n")[0]


def in_logs(sample: str) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        repo = fast_relay(folder / "repo") if sample == "relay" else sample_repo(sample, folder / "repo")
        cache = {"PROOFKIT_CACHE_DIR": str(folder / "cache")}
        done = proofkit("run", "proof.py", "--keep-scratch", "--out", folder / "evidence", cwd=repo, env=cache)
        kept = re.search(r"is kept in (\S+) until", done.stderr)
        assert kept, done.stderr
        scratch = Path(kept[1])
        registered = Redactor(Secret(**each) for file in scratch.rglob("Secret.jsonl") for each in read_lines(file))
        logs = [
            file.read_text(errors="replace") for place in (scratch, folder / "cache") for file in place.rglob("*.log")
        ]
        shutil.rmtree(scratch)
    tell(f"{sample} (exit {done.returncode})", logs, registered)


def tell(subject: str, texts: list[str], registered: Redactor) -> None:
    began = time.process_time()
    found = [alarm for text in texts for alarm in alarms(text, registered)]
    speed = sum(map(len, texts)) / 1e6 / (time.process_time() - began)
    false = [line.strip()[:150] for true, line in found if not true]
    lines = sum(text.count("\n") for text in texts)
    print(f"{subject}: {lines:,} lines, {len(found) - len(false)} true alarms, {len(false)} false, {speed:.1f} MB/s")
    for line in list(dict.fromkeys(false))[:5]:
        print(f"    {line}")


def token(number: int) -> str:
    """They start alike, as JSON Web Tokens do."""
    return "eyJhbGciOiJIUzI1NiJ9." + base64.urlsafe_b64encode(hashlib.sha384(b"%d" % number).digest()).decode()


def redacting(count: int) -> Callable[[], object]:
    def work() -> None:
        redactor = Redactor(Secret("token", token(number)) for number in range(count))
        for number in range(count):
            assert redactor.text(f"401 for {token(number)}") == "401 for [secret:token]"

    return work


def sealing(count: int, folder: Path) -> Callable[[], object]:
    """Each cell has a secret of its own, ten requests and three checks."""
    cells = []
    for number in range(count):
        journal = Journal.begin(folder / str(number))
        journal.add_secret("key", key := hashlib.md5(b"%d" % number).hexdigest())
        for step in range(10):
            journal.add(events.Exchange(kind="request", to="app", method="GET", path=f"/{step}?key={key}", at=0))
        for step in range(3):
            journal.add(events.Check(name=f"check {step}", actual={"status": 200}, equals={"status": 200}, ok=True))
        heading = Cell(side="head", defects=1, repeat=number + 1, run=str(number), fingerprint="")
        cells.append(Unsealed("proof", heading, journal, {journal.folder: "{scratch}"}))
    return lambda: seal(folder / "evidence", cells, [], {})


def cost(subject: str, count: int, work: Callable[[], object]) -> None:
    began = time.process_time()
    work()
    seconds = time.process_time() - began
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"{count:>7,} {subject}: {seconds:.2f} CPU-s, {seconds / count * 1e3:.2f} ms each, peak {peak / 1e6:.1f} MB")


def main() -> None:
    for sample in sys.argv[1:] or sorted(folder.name for folder in SCENARIOS.iterdir()):
        in_logs(sample)
    # Reports show source code too. These modules hold no secret, so every alarm is false.
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    tell("Python's standard library", [file.read_text() for file in modules], Redactor())
    for count in (100, 1_000, 10_000):
        cost("secrets, each in a message", count, redacting(count))
    for count in (100, 1_000, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            cost("cells sealed", count, sealing(count, Path(folder)))


if __name__ == "__main__":
    main()

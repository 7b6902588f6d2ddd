"""What a cell costs, and how a run grows. Run it as `python -m benchmarks.scale [--small] [PART ...]`.

Each ratio compares two things that take turns in one run, so that a machine whose speed drifts treats both alike.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import NamedTuple

from proofkit._processes.ports import Ports
from tests.support.cli import ROOT
from tests.support.tiny import tiny_repo

RELEASE = "3ef90f9"

SCENARIO = """
SIZE = int(os.environ["SIZE"])

@pk.proof(claim="unchanged")
def empty(run):
    run.check("alive", True)

@pk.proof(faults=[WORK])
def cells(run):
    answer(run, serve(run))

@pk.proof(claim="unchanged")
def notes(run):
    secret = run.secret("key")
    for number in range(SIZE):
        run.note(f"note {number}", [f"a line of 100%25 text with {secret}"] * 1000)
    run.check("alive", True)

@pk.proof(claim="unchanged")
def logs(run):
    run.command(["{python}", "-c", f"for _ in range({SIZE} * 10_000): print('x' * 99)"], expect=1)
"""

# The parent's own peak: the kernel's figure for a finished process would include its children's.
MEASURED = """
import atexit, resource, sys
from proofkit._cli import main
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr))
main()
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float  # the parent's peak


def proofkit(repo: Path, *arguments: object, expect: int = 0, **env: object) -> Measured:
    began = time.monotonic()
    command = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    variables = {**os.environ, "SIZE": "1", **{name: str(value) for name, value in env.items()}}
    done = subprocess.run(command, cwd=repo, env=variables, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Measured(time.monotonic() - began, int(done.stderr.split()[-1]) / unit)


def small_cells(repo: Path, count: int, *options: object) -> Measured:
    out = repo.parent / "evidence"
    shutil.rmtree(out, ignore_errors=True)
    measured = proofkit(repo, "run", "proof.py::cells", "--repeat", count // 4, "--out", out, *options)
    assert len(json.loads((out / "verdict.json").read_text())["proofs"][0]["cells"]) == count
    return measured


def by_hand(repo: Path, port: int) -> float:
    """The seconds to start the same server, send it the same request and stop it."""
    began, direct = time.monotonic(), urllib.request.build_opener(urllib.request.ProxyHandler({}))
    env = {**os.environ, "PORT": str(port)}
    with subprocess.Popen([sys.executable, "app.py"], cwd=repo, env=env, stderr=subprocess.DEVNULL) as server:
        while server.poll() is None:
            try:
                assert direct.open(f"http://127.0.0.1:{port}/work").read() == b"done"
                break
            except urllib.error.URLError:
                time.sleep(0.002)
        assert server.poll() is None
        server.terminate()
    return time.monotonic() - began


def cell(repo: Path, small: bool) -> None:
    """One more small cell with --jobs 1, against doing the same by hand."""
    rounds, more = (3, 20) if small else (5, 100)
    pairs = []
    with Ports() as ports:
        for _ in range(rounds):
            few, many = (small_cells(repo, count, "--jobs", 1).seconds for count in (8, 8 + more))
            pairs.append(((many - few) / more, statistics.mean(by_hand(repo, ports.reserve()) for _ in range(more))))
    compare("one more small cell", "by hand", pairs)


def empty(repo: Path, small: bool) -> None:
    """A whole run of one empty cell, against the release's."""
    release = repo.parent / "release"
    release.mkdir()
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=release, input=archive, check=True)

    def whole_run(source: Path) -> float:
        own = {"PYTHONPATH": source, "PROOFKIT_CACHE_DIR": repo.parent / f"cache-{source.name}"}
        return proofkit(repo, "run", "proof.py::empty", "--side", "head", **own).seconds

    pairs = [(whole_run(ROOT), whole_run(release / "src")) for _ in range(4 if small else 16)]
    compare("a whole run of one empty cell", RELEASE, pairs[1:])  # the first pair builds and compiles


def growth(repo: Path, small: bool) -> None:
    """Thousands of small cells against hundreds: the time for each, and the parent's memory."""
    few, many = (20, 200) if small else (200, 5000)
    before, large, after = (small_cells(repo, count) for count in (few, many, few))
    seconds, megabytes = map(statistics.mean, zip(before, after, strict=True))
    compare(f"a cell among {many:,}", f"among {few}", [(large.seconds / many, seconds / few)])
    print(f"the parent: {large.megabytes:.0f} MB against {megabytes:.0f} MB, {large.megabytes / megabytes:.2f}×")


def sizes(repo: Path, small: bool) -> None:
    """Cells with many notes and long logs."""
    for proof, unit, size, code in (("notes", "notes of 60 KB", 10, 0), ("logs", "MB of log", 20, 4)):
        for amount in (1, size) if small else (size, 10 * size):
            seconds, megabytes = proofkit(repo, "run", f"proof.py::{proof}", expect=code, SIZE=amount)
            print(f"{amount} {unit} a cell: {seconds:.1f} s, parent {megabytes:.0f} MB")


def compare(subject: str, baseline: str, pairs: list[tuple[float, float]]) -> None:
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    ratios = sorted(first / second for first, second in pairs)
    spread = f" ({ratios[0]:.2f}× to {ratios[-1]:.2f}× in {len(pairs)} rounds)" if len(pairs) > 1 else ""
    print(f"{subject}: {ours:.3f} s, {baseline}: {theirs:.3f} s, {statistics.median(ratios):.2f}×{spread}")


def main() -> None:
    parts = {part.__name__: part for part in (cell, empty, growth, sizes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; all unless some are named")
    parser.add_argument("--small", action="store_true", help="fewer cells and rounds, for a quick look")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part named {unknown.pop()}")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PROOFKIT_CACHE_DIR"] = f"{folder}/cache"
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        repo = tiny_repo(Path(folder), SCENARIO)
        small_cells(repo, 4)  # builds both sides
        for name in options.parts or parts:
            parts[name](repo, options.small)


if __name__ == "__main__":
    main()

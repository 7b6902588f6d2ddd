"""Whether sweeps repeat, and how they grow: python -m benchmarks.sweep [neutral | steady | flaky | PLACES]..."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.cli import PROOFKIT
from tests.support.repos import commit, git, make_repo
from tests.support.scenarios import sample_repo
from tests.sweep.apps import GREETS, Swept, greeter
from tests.sweep.released_app import repository

IN_A_TEST = 10  # places


def sweep(label, repo, *arguments):
    out, began = Path(tempfile.mkdtemp(dir=repo.parent)), time.monotonic()
    with (repo.parent / "log").open("w") as log:
        process = subprocess.Popen([*PROOFKIT, "sweep", "--out", out, *arguments], cwd=repo, stdout=log, stderr=log)
        peak = watch_memory(process)
    if not (file := out / "sweep-results/sweep.json").exists():
        sys.exit((repo.parent / "log").read_text())
    record = json.loads(file.read_text())
    tried = f"{record['tried']} failures at {len(record['places'])} places"
    print(f"{label}: {tried}, {record['cells']} cells, {time.monotonic() - began:.0f} s, {peak / 2**20:.0f} MB")
    for each in record["findings"]:
        print(f"  {each['kind']} in {each['target']}, under {each['failure']}: {each['symptom']}")
    for gap in filter(None, [record["problem"], *record["unverified"]]):
        print(f"  {gap}")
    if kept := os.environ.get("KEEP"):
        shutil.copytree(out, Path(kept, label), dirs_exist_ok=True)


def watch_memory(process):
    """The peak of the sweep's own process."""
    peak = 0
    while True:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = max([peak, *(int(line.split()[1]) * 1024 for line in status.splitlines() if line.startswith("VmHWM"))])
        try:
            process.wait(0.2)
            return peak
        except subprocess.TimeoutExpired:
            continue


def neutral(folder):
    repo = sample_repo("shop", folder)
    renamed = git(repo, "show", "main:shop.js").replace("loadItems", "fillList").replace("placeOrder", "order")
    commit(repo, {"shop.js": f"// Moved.\n\n{renamed}\n"})
    for number in range(1, 6):
        sweep(f"a renaming, sweep {number}", repo, "proof.py")


def twenty(part, folder):
    """Eight cells at once keep the machine busy. The flaky happy path fails one time in five; its change is neutral."""
    if part == "steady":
        repo = repository(folder)
    else:
        repo = greeter(
            folder, f'{GREETS}\nrun.check("luck", __import__("random").random() > 0.2)', {"README": "An app."}
        )
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda number: Swept(repo, "--jobs", "4", out=str(number), expect=None), range(20)))
    answers = Counter(
        (
            run.done.returncode,
            *(f"{each['kind']} in {each['target']} under {each['failure']}" for each in run.found.values()),
        )
        for run in runs
    )
    for (code, *found), times in answers.items():
        print(f"{part}: {times} of 20 sweeps exit {code} with {', '.join(found) or 'no finding'}")


def many(count, folder):
    """A suite with one failure to try at each of its places."""
    app = "".join(f'def read_{n}(): open("motto.txt").close()\n' for n in range(count))
    tests = "import app, pytest\n"
    tests += f'@pytest.mark.parametrize("first", range(0, {count}, {IN_A_TEST}))\ndef test_reads(first):\n'
    tests += f'    for n in range(first, first + {IN_A_TEST}):\n        getattr(app, f"read_{{n}}")()\n'
    repo = make_repo(folder, {"app.py": app, "motto.txt": "", "test_app.py": tests}, {"app.py": f"# Moved.\n{app}"})
    sweep(f"{count} places", repo, "--", "env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", sys.executable, "-m", "pytest")


def main(parts):
    for part in parts or ["neutral", "steady", "flaky", "100"]:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, "app")
            if part.isdigit():
                many(int(part), folder)
            elif part in ("steady", "flaky"):
                twenty(part, folder)
            else:
                neutral(folder)


if __name__ == "__main__":
    main(sys.argv[1:])

"""Proofs of races on generated apps whose truth is known: python -m benchmarks.races [HOW_MANY] [FIRST_SEED] [RUNS].

With RUNS, each app is proved that many times, to see whether its verdict ever changes.
`python -m benchmarks.races NAME...` proves the released fixes of those names in RELEASED; `five` counts cells.
"""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import proofkit
from tests.races.generated import App, generate, repository
from tests.support.repos import make_repo

BATCH = 5  # apps in a repository
JOBS = 4
SITES = Path(__file__).with_name("race_fixes")
# The file that pins a package, and its text on base and on head.
RELEASED = {
    "django_otp": ("requirements.txt", "django==4.1.13\npsycopg2-binary==2.9.10\ndjango-otp==%s", "1.0.6", "1.1.0"),
    "node_json_db": ("package.json", json.dumps({"dependencies": {"node-json-db": "%s"}}), "2.1.1", "2.1.2"),
    "ratelimiter": (
        "package.json",
        json.dumps({"dependencies": {"ioredis": "5.4.1", "ratelimiter": "%s"}}),
        "2.1.3",
        "2.2.0",
    ),
}


def released(name):
    file, pins, base, head = RELEASED[name]
    sites = {site.name: site.read_text() for site in SITES.glob("*_site.*")}
    with tempfile.TemporaryDirectory() as folder:
        repo = make_repo(Path(folder, "app"), {**sites, file: pins % base}, {file: pins % head})
        out = Path(folder, "evidence")
        [proof] = proofkit.run(f"{SITES / 'proof.py'}::{name}", repo=repo, out=out, jobs=JOBS).proofs
        print(f"{name} {base} to {head}: {proof.verdict}, {dict(cells_of(out, proof))} cells", *proof.reasons[:1])
        if kept := os.environ.get("KEEP"):
            shutil.copytree(out, Path(kept, name), dirs_exist_ok=True)


def five_points():
    """Each action sends Redis five commands. Base's window is before the last, so it is the last to be found."""
    reads = [f'ask("{command}", "value")\n' for command in ("EXISTS", "TTL", "TYPE", "GET")]
    app = App("five", "threads", "redis", "one statement", padding=("".join(reads[:3]), "".join(reads)))
    for _, proof, cells in proved([app]):
        print(f"Two actions of five points each: {proof.verdict}, with {cells} cells on the busier side")


def cells_of(out, proof):
    return Counter(cell.name.partition("-")[0] for cell in (out / proof.name / "cells").iterdir())


def proved(apps):
    """Each app's verdict, and the cells of its busier side."""
    with tempfile.TemporaryDirectory() as folder:
        repo, out = repository(Path(folder, "apps"), apps), Path(folder, "evidence")
        for proof in proofkit.run(repo / "proof.py", repo=repo, out=out, jobs=JOBS).proofs:
            yield next(app for app in apps if app.name == proof.name), proof, max(cells_of(out, proof).values())


def main(count=200, first=1000, runs=1):
    verdicts, cells = Counter(), []
    for start in list(range(first, first + count, BATCH)) * runs:
        for app, proof, used in proved([generate(seed) for seed in range(start, min(start + BATCH, first + count))]):
            cells.append(used)
            verdicts["real fixes" if app.is_fixed else "look-alikes", proof.verdict] += 1
            if proof.verdict != ("proven" if app.is_fixed else "refuted"):
                print(app, proof.verdict, *proof.reasons[:1], sep="\n  ")
        totals = ", ".join(f"{times} {truth} {verdict}" for (truth, verdict), times in sorted(verdicts.items()))
        sizes = f"{sum(cells) / len(cells):.1f} cells on the busier side, {max(cells)} at most"
        print(f"After {verdicts.total()} proofs: {totals}; {sizes}", flush=True)


if __name__ == "__main__":
    for name in [name for name in RELEASED if name in sys.argv or not sys.argv[1:]]:
        released(name)
    if "five" in sys.argv or not sys.argv[1:]:
        five_points()
    if not set(sys.argv) & {*RELEASED, "five"}:
        main(*map(int, sys.argv[1:]))

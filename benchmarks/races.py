"""Proofs of races on generated apps whose truth is known: python -m benchmarks.races [HOW_MANY] [FIRST_SEED] [RUNS].

With RUNS, each app is proved that many times, to see whether its verdict ever changes.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import proofkit
from tests.races.generated import generate, repository

BATCH = 5  # apps in a repository
JOBS = 4


def proved(apps):
    """Each app's verdict, and the cells of its busier side."""
    with tempfile.TemporaryDirectory() as folder:
        repo, out = repository(Path(folder, "apps"), apps), Path(folder, "evidence")
        for proof in proofkit.run(repo / "proof.py", repo=repo, out=out, jobs=JOBS).proofs:
            cells = Counter(cell.name.partition("-")[0] for cell in (out / proof.name / "cells").iterdir())
            yield next(app for app in apps if app.name == proof.name), proof, max(cells.values())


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
    main(*map(int, sys.argv[1:]))

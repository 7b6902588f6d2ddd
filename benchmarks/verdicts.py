"""The judge on generated apps whose truth is known: python -m benchmarks.verdicts [HOW_MANY] [FIRST_SEED]."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import proofkit
from tests.judge.generated import generate, is_unsound, repository

BATCH = 25  # apps in a repository. Each proof's plan holds the diff of them all, so more would be slower
JOBS = 4


def proved(apps):
    with tempfile.TemporaryDirectory() as folder:
        repo, out = repository(Path(folder, "apps"), apps), Path(folder, "evidence")
        return proofkit.run(repo / "proofs", repo=repo, out=out, jobs=JOBS).proofs, len(list(out.glob("*/cells/*")))


def main(count=500, first=0):
    verdicts, cells = Counter(), 0
    for start in range(first, first + count, BATCH):
        apps = [generate(seed) for seed in range(start, min(start + BATCH, first + count))]
        proofs, used = proved(apps)
        cells += used
        for app, proof in zip(sorted(apps, key=lambda app: app.name), proofs, strict=True):
            verdicts["real fixes" if app.is_fixed else "look-alikes", proof.verdict] += 1
            if (proof.verdict == "proven") != app.is_fixed or is_unsound(app, proof):
                print(app, proof.verdict, *proof.reasons[:1], sep="\n  ")
        totals = ", ".join(f"{times} {truth} {verdict}" for (truth, verdict), times in sorted(verdicts.items()))
        print(f"After {verdicts.total()} seeds: {totals}; {cells / verdicts.total():.2f} cells a proof", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""The judge on generated apps whose truth is known: python -m benchmarks.verdicts [HOW_MANY] [FIRST_SEED]."""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import proofkit
from tests.judge.generated import generate, repository


def main(count=500, first=0):
    apps = [generate(seed) for seed in range(first, first + count)]
    with tempfile.TemporaryDirectory() as folder:
        repo = repository(Path(folder, "apps"), apps)
        result = proofkit.run(repo / "proof.py", repo=repo, out=Path(folder, "evidence"))
    verdicts = Counter()
    for app, proof in zip(apps, result.proofs, strict=True):
        verdicts["real fixes" if app.is_fixed else "look-alikes", proof.verdict] += 1
        is_unsound = any(reason.code in ("cell-broken", "not-reproduced") for reason in proof.reasons)
        if (proof.verdict == "proven") != app.is_fixed or is_unsound:
            print(app, proof.verdict, *proof.reasons[:1], sep="\n  ")
    for (truth, verdict), times in sorted(verdicts.items()):
        print(f"{truth}: {times} {verdict}")
    print(f"{sum(len(proof.cells) for proof in result.proofs) / count:.2f} cells a proof")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

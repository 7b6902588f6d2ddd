"""How every front end ends: judge a folder, write what derives from it, and say what came of it."""

from collections.abc import Sequence
from pathlib import Path

from attrs import evolve, frozen

from proofkit._evidence import store
from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import ProofVerdict, Ruling, Verdict
from proofkit._exits import ExitCode
from proofkit._judge import judge, judged_sweep
from proofkit._report import write_report
from proofkit._report.media import Draft


@frozen(kw_only=True)
class Result:
    """What came of `proofkit.run`. `exit_code` is that of the command, and `out` is the evidence folder."""

    verdict: Ruling | None  # None for one side or one shard
    exit_code: int
    out: Path
    proofs: tuple[ProofVerdict, ...]
    warnings: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()  # that came too late to be worth the evidence: a lost cluster, a process that stays


def conclude(
    folder: Path,
    *,
    partial: bool = False,
    media_url: str | None = None,
    drafts: Sequence[Draft] = (),
    judged: Evidence | None = None,
) -> Result:
    """`judged` is what the folder holds, if a sweep has just read it and stored its findings."""
    evidence = judged or store.read(folder)
    if (
        not judged
        and evidence.sweep
        and (sweep := judged_sweep(evidence, partial=partial)) != evidence.sweep
        and not evidence.altered
    ):
        store.write_sweep(folder, sweep, {})
        evidence = evolve(evidence, sweep=sweep)
    verdict = judge(evidence, partial=partial)
    store.write_verdict(folder, verdict)
    warnings = tuple(write_report(folder, evidence, verdict, media_url=media_url, drafts=drafts))
    return Result(
        verdict=verdict.verdict,
        exit_code=int(_exit(verdict, evidence)),
        out=folder,
        proofs=verdict.proofs,
        warnings=warnings,
    )


def _exit(verdict: Verdict, evidence: Evidence) -> ExitCode:
    if (
        sweep := evidence.sweep
    ):  # release 0.2.0 stored a refuted proof for each weakness, which the change did not bring
        is_whole = not (sweep.problem or sweep.missing_shards or evidence.altered)
        return ExitCode.REFUTED if sweep.regressed else ExitCode.OK if is_whole else ExitCode.INCONCLUSIVE
    if verdict.verdict == "refuted" or any(gate.regressed for gate in verdict.gates):
        return ExitCode.REFUTED
    in_doubt = any(proof.reasons for proof in verdict.proofs) or any(gate.untested for gate in verdict.gates)
    return ExitCode.INCONCLUSIVE if in_doubt else ExitCode.OK

"""What the pages showed under a finding's failure, base beside head."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from attrs import evolve

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Recording, Still
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import OTHER_SIDE, SIDES, Side
from proofkit._evidence.sweep import Finding, Trial
from proofkit._judge.sweep.trials import Trials, worse_side
from proofkit._report.pairs import COMPARE, MediaPair, Pane, showing
from proofkit._report.phrases import Tone, short
from proofkit._report.timeline import moments

_Kind = Literal["still", "recording"]
_HARMS = {"lost": "lost data", "doubled": "doubled data", "damaged": "damaged data"}


def outcome(judged: Trials, trial: Trial, side: Side) -> tuple[str, Tone]:
    """Of one side, in a few words."""
    reaction = next(iter(judged.reactions(trial, side)), None)
    if not reaction:
        return "makes no such call" if side not in trial.schedules else "unknown", "neutral"
    if reaction.harms:
        return _HARMS.get(kind := reaction.harms[0].kind, kind), "bad"
    if reaction.hides_write:
        return "passes without its write", "doubt"
    others = judged.reactions(trial, OTHER_SIDE[side])[:1]
    for difference in filter(None, map(reaction.spoils_files, others)):
        return "stray file" if difference.state == "left" else "lost data", "bad"
    return ("withstands it", "good") if reaction.result == "withstood" else ("fails cleanly", "neutral")


def pictures(finding: Finding, judged: Trials, proof: ProofEvidence, folder: Path) -> Iterator[MediaPair]:
    """The stills, those that differ first, and then the recordings."""
    trial = judged.trials[finding.trial]
    filmed = {cell.side: cell for cell in proof.cells if cell.variant == trial.filmed}
    kinds: tuple[_Kind, ...] = ("still", "recording")
    for kind in kinds:
        pairs = []
        names = [medium.name for cell in filmed.values() for medium in _media(cell, kind)]
        if filmed and kind == "still" and not names:
            names = ["page"]  # so that the report says why there is none
        for name in dict.fromkeys(names):
            base, head = (_pane(finding, judged, proof, folder, side, kind, name) for side in SIDES)
            stem = f"{proof.plan.name}/{COMPARE}/{finding.name}-{''.join(filter(str.isalnum, name))}"
            occasion = f"under {finding.failure}"
            pairs.append(
                MediaPair(
                    kind=kind, subject=finding.target, name=name, occasion=occasion, panes=(base, head), stem=stem
                )
            )
        yield from sorted(pairs, key=lambda pair: pair.identical)


def _media(cell: Cell, kind: _Kind) -> Sequence[Still | Recording]:
    return cell.stills if kind == "still" else cell.recordings


def _pane(
    finding: Finding, judged: Trials, proof: ProofEvidence, folder: Path, side: Side, kind: _Kind, name: str
) -> Pane:
    trial = judged.trials[finding.trial]
    status, tone = outcome(judged, trial, side) if judged.cells(trial.filmed, side) else ("", "neutral")
    pane = Pane(label=side, commit=short(proof.plan.commit(side)), status=status, tone=tone)
    if not (cell := next(iter(judged.cells(trial.filmed, side)), None)):
        return evolve(pane, absent="this side was not run")
    if cell.id in {flaw.cell for flaw in proof.altered}:
        return evolve(pane, absent="its cell was altered after the run")
    if side in trial.schedules and _course(cell) not in map(_course, judged.cells(trial.name, side)):
        return evolve(pane, absent="the run that was filmed went otherwise than those that were judged")
    worse = judged.cells(trial.filmed, worse_side(finding.kind))
    wrong = {check.name: check for each in worse for check in each.checks if not check.ok}
    checks = (check for check in cell.checks if check.name in wrong)
    pane = evolve(pane, checks=tuple((each, wrong[each.name].actual if each.ok else each.equals) for each in checks))
    if not (medium := next((each for each in _media(cell, kind) if each.name == name), None)):
        return evolve(pane, absent=next((each.message for each in cell.cautions), "the scenario did not get that far"))
    if isinstance(medium, Recording):
        pane = evolve(pane, seconds=medium.seconds, clicks=medium.clicks, moments=moments(cell, medium))
    return showing(pane, medium, folder, f"{proof.plan.name}/{cell.folder}", cell.files)


def _course(cell: Cell) -> object:
    results = [(check.name, check.ok) for check in cell.checks], [(test.name, test.result) for test in cell.tests]
    return [any(tally.armings) for tally in cell.faults], results

"""A sweep: why it is inconclusive if it is, its findings as bug reports, and a map of what each failure did."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Check, Frame, Step
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import SIDES, Plan, Side
from proofkit._evidence.sweep import KINDS, Finding, HarmKind, Kind, SideResult, Sweep, SweptPlace, Tried
from proofkit._evidence.values import brief
from proofkit._judge.sweep.trials import Trials
from proofkit._report.content.pictures import outcome, pictures
from proofkit._report.content.races import finding_lanes
from proofkit._report.content.source import diff_anchor
from proofkit._report.document import (
    Block,
    Bullets,
    Fold,
    Heading,
    Line,
    Listing,
    Paragraph,
    Span,
    Table,
    code,
    fold,
    joined,
    prose,
    status,
    strong,
    tick,
)
from proofkit._report.phrases import Tone, clipped, counted

# The plural, the tone, and what it means.
FINDINGS: dict[Kind, tuple[str, Tone, str]] = {
    "regression": ("regressions", "bad", "Head does worse than base under this failure."),
    "fix": ("fixes", "good", "Head does better than base under this failure."),
    "weakness": ("weaknesses", "doubt", "The app does harm under this failure, and the change is not the cause."),
}
_RESULTS: dict[SideResult, tuple[str, Tone, str]] = {
    "withstood": ("withstood", "good", "every check held."),
    "failed": ("failed", "neutral", "it failed cleanly, as is to be expected in an outage."),
    "trouble": ("harm", "bad", "a wrong value, spoilt data, a hang, a death or a broken page."),
    "absent": ("absent", "neutral", "that side has no such place."),
    "unknown": ("unknown", "doubt", "the run broke, or the failure did not land on the place."),
    "untried": ("untried", "neutral", "it was not run."),
}
_WORST_HARMS: tuple[HarmKind, ...] = (
    "lost",
    "false success",
    "doubled",
    "damaged",
    "death",
    "lost input",
    "wrong value",
)
_COLUMNS = 4
_OPEN_PLACES = 10
_MOST_STEPS = 8


def sweep_headline(sweep: Sweep) -> Line:
    statuses: list[Line] = []
    for kind, (plural, tone, _) in FINDINGS.items():
        if number := sum(finding.kind == kind and not finding.accepted for finding in sweep.findings):
            statuses.append((status(f"{number} {kind if number == 1 else plural}", tone),))
    if number := sum(bool(finding.accepted) for finding in sweep.findings):
        statuses.append((status(f"{number} accepted", "neutral"),))
    if sweep.problem or sweep.missing_shards:
        statuses.insert(int(sweep.regressed), (status("Inconclusive", "doubt"),))
    return (*(joined(statuses, " · ") or (status("Nothing found", "good"),)), " · ", totals(sweep))


def totals(sweep: Sweep) -> str:
    landed = [
        [each for each in place.tried if not {each.head, each.base} & {"untried", "unknown"}] for place in sweep.places
    ]
    failures, places = sweep.tried or sum(map(len, landed)), sum(map(bool, landed))
    return f"{counted(failures, 'failure')} tried at {counted(places, 'place')} in {sweep.scenario}"


def in_order(findings: Sequence[Finding]) -> list[Finding]:
    """The worst first."""

    def rank(finding: Finding) -> tuple[bool, int, int]:
        ranks = (_WORST_HARMS.index(harm.kind) for harm in finding.harms if harm.kind in _WORST_HARMS)
        return (
            bool(finding.accepted),
            KINDS.index(finding.kind),
            min(ranks, default=len(_WORST_HARMS) + (not finding.harms)),
        )

    return sorted(findings, key=rank)


def location(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.file else finding.target


def effect(finding: Finding) -> str:
    side = {"regression": ", on head", "fix": ", on base", "weakness": ""}[finding.kind]
    return f"Under {finding.failure}{side}: {finding.symptom.rstrip('.')}."


def side_options(plan: Plan) -> list[str]:
    """Those with which a finding's file is run on the same commits."""
    return [word for word in plan.command if word.startswith(("--base", "--head", "--dirty"))]


def grouped(sweep: Sweep) -> Iterator[tuple[Finding, list[Finding]]]:
    """Each finding, with the fix that the same function has under another failure, which is shown beside it."""
    regressed = {each.target for each in sweep.findings if each.kind == "regression"}
    for finding in in_order(sweep.findings):
        if finding.kind == "regression":
            yield finding, [each for each in sweep.findings if each.kind == "fix" and each.target == finding.target]
        elif finding.kind == "weakness" or finding.target not in regressed:
            yield finding, []


def command(finding: Finding, plan: Plan, folder: str, repository: str = ".") -> str:
    """For a shell from which `folder` leads to the evidence."""
    elsewhere = [f"--repo={repository}"] * (repository != ".")
    file = os.path.join("." * folder.startswith("-"), folder, finding.proof)
    return shlex.join(["proofkit", "run", file, *elsewhere, *side_options(plan)])


def line_notes(sweep: Sweep) -> dict[str, Line]:
    """What to say under each finding's line in the diff, by its anchor."""
    notes: dict[str, list[Line]] = defaultdict(list)
    for finding in in_order(sweep.findings):
        side, frame = _line(sweep, finding)
        said = (strong(f"{finding.kind.title()}."), " ", *prose(effect(finding)))
        notes[diff_anchor(side, frame.file, frame.line)].append(said)
    return {anchor: joined(lines, " ") for anchor, lines in notes.items()}


def _line(sweep: Sweep, finding: Finding) -> tuple[Side, Frame]:
    lines = (trial.place.line for trial in sweep.trials if trial.name == finding.trial)
    return next(lines, ("head", Frame(finding.target, finding.file, finding.line)))


def _linked(sweep: Sweep, finding: Finding, plan: Plan) -> Span | None:
    """Its line, which leads to the diff in the viewer, and to the code host if that has the very file."""
    side, frame = _line(sweep, finding)
    if not frame.file or frame.in_library:
        return None
    commit, address = plan.commit(side), ""
    if sweep.code_host.startswith("https://") and commit.sha and not commit.dirty:
        address = f"{sweep.code_host}/{commit.sha}/{quote(frame.file, errors='replace')}#L{frame.line}"
    return Span(f"{frame.file}:{frame.line}", "code", anchor=diff_anchor(side, frame.file, frame.line), url=address)


def title(finding: Finding, line: Span | None = None) -> Line:
    word = status(finding.kind.title(), FINDINGS[finding.kind][1])
    word = status(f"Accepted {finding.kind}", "neutral") if finding.accepted else word
    where: Line = (line or code(location(finding)),)
    where += (" in ", code(finding.target.removeprefix(f"{finding.file}:"))) if finding.file else ()
    return (word, " · ", *where)


def summary(finding: Finding, fixes: Sequence[Finding]) -> Iterator[Line]:
    yield prose(effect(finding))
    yield from (("It is also a fix. ", *prose(effect(each))) for each in fixes)
    if finding.accepted:
        yield (f"Accepted: {finding.accepted}",)


def _bug_reports(sweep: Sweep, proof: ProofEvidence | None, folder: Path) -> Iterator[Block]:
    judged = Trials.of(sweep, proof.cells if proof else ())
    for finding, fixes in grouped(sweep):
        line = _linked(sweep, finding, proof.plan) if proof else None
        yield Heading(3, title(finding, line))
        yield from map(Paragraph, summary(finding, fixes))
        if not proof:  # release 0.2.0 stored no trials
            yield _facts(finding, line)
            continue
        pairs = list(pictures(finding, judged, proof, folder)) if finding.trial else []
        yield from pairs[:1]
        yield from [_steps(finding, judged)] if finding.trial else finding_lanes(finding, proof)
        yield _facts(finding, line)
        yield from fold("More pictures" if pairs[2:] else "The recording", pairs[1:], essential=True)
        where = Paragraph(("From the repository’s root, with the evidence in ", code(sweep.folder), ":"), "caption")
        yield Fold("Run it again", (where, Listing(command(finding, proof.plan, sweep.folder))))


def _facts(finding: Finding, line: Span | None) -> Paragraph:
    facts: list[Line] = [("What failed: ", code(finding.reaches))] if finding.reaches else []
    facts += [(Span("Source", "plain", url=line.url),)] if line and line.url else []
    facts += [(f"The same cause shows at {counted(len(finding.places), 'place')}",)] if finding.places[1:] else []
    facts += [("Id: ", code(finding.id))] if finding.id else []
    return Paragraph(joined([*facts, ("Scenario: ", code(finding.proof))], " · "), "caption")


def _steps(finding: Finding, judged: Trials) -> Table:
    """From the step or the test that met the failure, as far as anything goes wrong."""
    trial = judged.trials[finding.trial]
    runs = (judged.cells(trial.name, side) for side in SIDES if side in trial.schedules)
    cells = [next((cell for cell in each if any(any(t.armings) for t in cell.faults)), each[0]) for each in runs]
    fired = [call for cell in cells for tally in cell.faults for call in tally.log if call.fired]
    if any(cell.tests for cell in cells):
        failed = (test.name for cell in cells for test in cell.tests if test.result != "passed")
        names = list(dict.fromkeys([*(call.test for call in fired[:1] if call.test), *failed]))
        rows = [((code(name),), *(_test(cell, name) for cell in cells)) for name in names]
    else:
        names = list(dict.fromkeys(step.name for cell in cells for step in cell.steps))
        wrong = {step.name for cell in cells for step in cell.steps if step.result != "ok"}
        wrong |= {check.step for cell in cells for check in cell.checks if not check.ok}
        wrong |= {harm.step for harm in finding.harms}
        telling = [name for name in names if name in wrong or name in {call.step for call in fired[:1]}]
        rows = [((code(name),), *(_step(cell, name) for cell in cells)) for name in telling]
    header = ("Test" if any(cell.tests for cell in cells) else "Step", *(cell.side.title() for cell in cells))
    outcomes = ((strong("Outcome"),), *((status(*outcome(judged, trial, cell.side)),) for cell in cells))
    return Table(tuple((word,) for word in header), (*rows[:_MOST_STEPS], outcomes), "sides" if cells[1:] else "plain")


def _test(cell: Cell, name: str) -> Line:
    tests = [test for test in cell.tests if test.name == name]
    lines = [(tick(test.result == "passed"), " ", clipped(test.failure or test.result, 300)) for test in tests]
    is_hit = any(call.fired and call.test == name for tally in cell.faults for call in tally.log)
    actions = [state.step for state in cell.page_states if is_hit and state.is_after_failure]
    shown = dict.fromkeys(said for step in actions[:1] for said in _on_pages(cell, step))
    return joined([*((said,) for said in shown), *lines]) or ("not run",)


def _step(cell: Cell, name: str) -> Line:
    steps: list[Step] = [step for step in cell.steps if step.name == name]
    is_hit = any(call.fired and call.step == name for tally in cell.faults for call in tally.log)
    lines: list[Line] = [(strong("meets the failure"),)] * is_hit
    lines += [(step.answer,) for step in steps if step.answer]
    lines += [(said,) for said in dict.fromkeys(_on_pages(cell, name))]
    if cell.aftermath and cell.aftermath.stopped and steps and cell.steps[-1].name == name:
        lines.append(("the scenario stops: ", code(clipped(cell.aftermath.stopped, 200))))
    return (
        joined([*lines, *(_check(check) for check in cell.checks if check.step == name)]) if steps else ("not reached",)
    )


def _on_pages(cell: Cell, step: str) -> Iterator[str]:
    """What is new on each page at the end of the step."""
    first = next((index for index, state in enumerate(cell.page_states) if state.step == step), 0)
    known = {text for state in cell.page_states[:first] for text in (*state.complaints, *state.assurances)}
    for state in {state.page: state for state in cell.page_states if state.step == step}.values():
        yield from (
            f"the page says “{text}”" for text in (*state.complaints, *state.assurances)[:3] if text not in known
        )
        yield from ["the page is blank"] * state.is_blank
        yield from ["the page shows a spinner"] * bool(state.spinners)


def _check(check: Check) -> Line:
    expected: Line = () if check.ok else (", where it should be ", code(brief(check.equals)))
    return (tick(check.ok), f" {check.name} is ", code(brief(check.actual)), *expected)


def failure_map(sweep: Sweep, places: Sequence[SweptPlace]) -> Iterator[Table]:
    """Places that call the same thing can fail in the same ways, so each such group is a table with few gaps."""
    by_target = defaultdict(list)
    for place in places:
        by_target[place.target].append(place)
    for target, group in by_target.items():
        failures = list(dict.fromkeys(tried.failure for place in group for tried in place.tried))
        for columns in (failures[start : start + _COLUMNS] for start in range(0, len(failures), _COLUMNS)):
            rows = [
                (_place(place), *(_outcome(tried.get(failure), sweep.head_only) for failure in columns))
                for place in group
                if (tried := {each.failure: each for each in place.tried}).keys() & set(columns)
            ]
            yield Table(((code(target),), *((failure,) for failure in columns)), tuple(rows), "map")


def _legend(sweep: Sweep) -> Line:
    tried = [each for place in sweep.places for each in place.tried]
    seen = {each.head for each in tried} | {each.base for each in tried if not sweep.head_only}
    terms: list[Line] = [
        (strong(f"{word.title()}:"), f" {what}") for key, (word, _, what) in _RESULTS.items() if key in seen
    ]
    sides = () if sweep.head_only else ("One word holds for both sides, and two are base → head.",)
    return joined([sides, *terms, (strong("Empty cell:"), " that failure was not called for there.")], " ")


def _place(place: SweptPlace) -> Line:
    frames: list[Line] = [(code(frame),) for frame in place.frames[:2]] or [(place.server,)]
    return joined(frames, "\nfrom ")


def _outcome(tried: Tried | None, head_only: bool) -> Line:
    if tried is None:
        return ()
    results = [tried.head] if head_only or tried.base == tried.head else [tried.base, tried.head]
    marked: Line = (strong(tried.kind.title()),) if tried.kind else ()
    words = joined(((status(*_RESULTS[each][:2]),) for each in results), " → ")
    return joined([marked, words, prose(clipped(tried.trouble, 200))])


def sweep_section(sweep: Sweep, proof: ProofEvidence | None, folder: Path) -> Iterator[Block]:
    yield Heading(1, sweep_headline(sweep))
    if sweep.problem:
        yield Paragraph(prose(sweep.problem))
    if sweep.missing_shards and sweep.rules == 2:
        yield Paragraph((f"{counted(len(sweep.missing_shards), 'shard')} did not arrive.",))
    yield from _bug_reports(sweep, proof, folder)
    if sweep.unverified:
        yield from (Heading(3, ("Not verified",)), Bullets(tuple(map(prose, sweep.unverified))))
    if tables := tuple(failure_map(sweep, sweep.places)):
        yield Heading(3, ("Places and failures",))
        whole: tuple[Block, ...] = (Paragraph(_legend(sweep), "caption"), *tables)
        yield Fold("Every place, nearest to the change first", whole, open=len(sweep.places) <= _OPEN_PLACES)


def folded_proof(sweep: Sweep, name: str, blocks: Sequence[Block]) -> Sequence[Block]:
    """Release 0.2.0 stored a proof for each finding. A weakness's is refuted, which would mislead as its heading."""
    finding = next((each for each in sweep.findings if each.name == name), None)
    if finding is None and sweep.problem:
        return blocks
    heading, *rest = blocks
    assert isinstance(heading, Heading)
    what = status(finding.kind.title(), FINDINGS[finding.kind][1]) if finding else status("Scenario", "neutral")
    title = "The proof that confirms it" if finding else "Its run with no failure"
    return [Heading(2, (what, " · ", name)), Fold(title, (Paragraph(heading.line), *rest))]

"""A sweep: its findings, worst first, and then a map of what each failure did at each place."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from attrs import evolve

from proofkit._evidence.sweep import KINDS, Fate, Finding, Kind, Sweep, SweptPlace, Tried
from proofkit._report.document import (
    Block,
    Bullets,
    Fold,
    Heading,
    Line,
    Paragraph,
    Table,
    code,
    joined,
    prose,
    status,
    strong,
)
from proofkit._report.phrases import Tone, counted

# The plural, the tone, and what it means.
FINDINGS: dict[Kind, tuple[str, Tone, str]] = {
    "regression": ("regressions", "bad", "Head does worse than base under this failure."),
    "fix": ("fixes", "good", "Head withstands a failure that base does not."),
    "weakness": ("weaknesses", "doubt", "The app does badly under this failure, and the change is not the cause."),
}
_FATES: dict[Fate, tuple[Tone, str]] = {
    "withstood": ("good", "every check held."),
    "failed": ("neutral", "a check failed, as is to be expected in an outage."),
    "trouble": ("bad", "something worse happened, such as a crash, a hang or a lost write."),
    "absent": ("neutral", "that side has no such place."),
    "unknown": ("doubt", "the run broke, or the failure did not land on the place."),
    "untried": ("neutral", "it was not run."),
}
_COLUMNS = 4
_OPEN_PLACES = 30


def sweep_headline(sweep: Sweep) -> Line:
    statuses: list[Line] = [(status("Not swept", "doubt"),)] if sweep.problem else []
    for kind, (plural, tone, _) in FINDINGS.items():
        if number := sum(finding.kind == kind for finding in sweep.findings):
            statuses.append((status(f"{number} {kind if number == 1 else plural}", tone),))
    return (*(joined(statuses, " ") or (status("Nothing found", "neutral"),)), " · ", f"sweep of {sweep.scenario}")


def in_order(findings: Sequence[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: KINDS.index(finding.kind))


def location(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.file else finding.target


def effect(finding: Finding) -> str:
    side = {"regression": ", on head", "fix": ", on base", "weakness": ""}[finding.kind]
    return f"Under {finding.failure}{side}: {finding.symptom.rstrip('.')}."


def findings(sweep: Sweep, anchors: dict[str, str]) -> Iterator[Block]:
    """`anchors` lead to the findings' proofs, by name."""
    if sweep.problem:
        yield Paragraph(prose(sweep.problem))
        return
    sides = "on head" if sweep.head_only else "on base and on head"
    places = {(place.server, place.frames) for place in sweep.places}  # one may reach several functions that can fail
    tried = f"{counted(len(places), 'place')} where the app can fail, in {counted(sweep.cells, 'run')}"
    confirmed = " Each finding was then confirmed by a proof of its own." * bool(sweep.findings)
    yield Paragraph((f"proofkit caused failures {sides} at {tried} of the scenario.{confirmed}",))
    for kind, (plural, _, meaning) in FINDINGS.items():
        if items := tuple(_finding(each, anchors.get(each.name, "")) for each in sweep.findings if each.kind == kind):
            alone = "The app does badly under this failure." if sweep.head_only else meaning
            yield from (Heading(3, (plural.title(),)), Paragraph((alone,), "caption"), Bullets(items))


def _finding(finding: Finding, anchor: str) -> Line:
    where: Line = (evolve(strong(location(finding)), anchor=anchor),)
    where += (" in ", code(finding.target.removeprefix(f"{finding.file}:"))) if finding.file else ()
    also = f" The same cause shows at {counted(len(finding.places), 'place')}." if finding.places[1:] else ""
    return (*where, "\n", *prose(effect(finding)), also, "\nProof: ", code(finding.proof))


def failure_map(sweep: Sweep, places: Sequence[SweptPlace]) -> Iterator[Table]:
    """Places that call the same thing can fail in the same ways, so each such group is a table with few gaps."""
    by_target = defaultdict(list)
    for place in places:
        by_target[place.target].append(place)
    for target, group in by_target.items():
        failures = list(dict.fromkeys(tried.failure for place in group for tried in place.tried))
        for columns in (failures[start : start + _COLUMNS] for start in range(0, len(failures), _COLUMNS)):
            rows = [
                (_place(place), *(_fate(tried.get(failure), sweep.head_only) for failure in columns))
                for place in group
                if (tried := {each.failure: each for each in place.tried}).keys() & set(columns)
            ]
            yield Table((("Calls of ", code(target)), *((failure,) for failure in columns)), tuple(rows), "map")


def map_legend(sweep: Sweep) -> Line:
    tried = [each for place in sweep.places for each in place.tried]
    seen = {each.head for each in tried} | {each.base for each in tried if not sweep.head_only}
    terms: list[Line] = [(strong(f"{fate.title()}:"), f" {what}") for fate, (_, what) in _FATES.items() if fate in seen]
    sides = () if sweep.head_only else ("One word holds for both sides, and two are base → head.",)
    return joined([sides, *terms], " ")


def _place(place: SweptPlace) -> Line:
    frames: list[Line] = [(code(frame),) for frame in place.frames[:2]] or [(place.server,)]
    return joined(frames, "\nfrom ")


def _fate(tried: Tried | None, head_only: bool) -> Line:
    if tried is None:
        return ()
    fates = [tried.head] if head_only or tried.base == tried.head else [tried.base, tried.head]
    return joined([joined(((status(fate, _FATES[fate][0]),) for fate in fates), " → "), prose(tried.trouble)])


def sweep_section(sweep: Sweep, anchors: dict[str, str]) -> Iterator[Block]:
    yield Heading(1, sweep_headline(sweep))
    yield from findings(sweep, anchors)
    if tables := tuple(failure_map(sweep, sweep.places)):
        yield from (Heading(3, ("Places and failures",)), Paragraph(map_legend(sweep), "caption"))
        title = "Every place, nearest to the change first"
        yield from tables if len(sweep.places) <= _OPEN_PLACES else [Fold(title, tables)]
    if sweep.unverified:
        yield from (Heading(3, ("Not verified",)), Bullets(tuple(map(prose, sweep.unverified))))


def folded_proof(sweep: Sweep, name: str, blocks: Sequence[Block]) -> Sequence[Block]:
    """A weakness's proof is refuted, so a proof's verdict would mislead as its heading."""
    finding = next((each for each in sweep.findings if each.name == name), None)
    if finding is None and sweep.problem:
        return blocks
    heading, *rest = blocks
    assert isinstance(heading, Heading)
    what = status(finding.kind.title(), FINDINGS[finding.kind][1]) if finding else status("Scenario", "neutral")
    title = "The proof that confirms it" if finding else "Its run with no failure"
    return [Heading(2, (what, " · ", name)), Fold(title, (Paragraph(heading.line), *rest))]

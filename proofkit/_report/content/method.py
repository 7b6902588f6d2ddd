"""How a proof was made, in enough detail to make it again."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Set

from proofkit._evidence.events import View
from proofkit._evidence.folder import ProofEvidence
from proofkit._evidence.plan import SIDES, Commit, DeclaredFault
from proofkit._report.document import Block, Line, Listing, Paragraph, code, fold, joined, table
from proofkit._report.phrases import counted

_NARROWING = ("when", "caller", "skip", "times", "at")  # without them, the headline would claim more than was done
_EFFECTS = {
    "Raise": "the call fails with",
    "Callback": "its callback gets",
    "Return": "the caller gets that value instead",
    "Exit": "the process ends at once",
    "Delay": "the call is held up, and then goes on",
    "Hold": "the call is held until the scenario releases it",
    "Reset": "the connection is reset without an answer",
    "Respond": "that answer comes in the server’s place",
    "Truncate": "the answer is cut short",
}


def injected(proof: ProofEvidence) -> Iterator[Line]:
    faults = proof.plan.declaration.faults
    runtimes = {runtime.split()[0] for cell in proof.cells for watch in cell.watches for runtime in watch.runtimes}
    for fault in faults:
        options = [(code(f"{name}={value}"),) for name, value in fault.options.items() if name in _NARROWING]
        narrowed = (", with ", *joined(options, " and ")) if options else ()
        opening = "The defect is " if len(faults) == 1 else "One defect is "
        yield (opening, *_fault(fault), *narrowed, *_meaning(fault, runtimes), ".")


def _meaning(fault: DeclaredFault, runtimes: Set[str]) -> Line:
    effect, _, arguments = fault.effect.partition("(")
    if effect not in _EFFECTS:
        return ()
    if effect not in ("Raise", "Callback"):
        return (f": {_EFFECTS[effect]}",)
    if named := re.match(r"error='([\w$.]+)'", arguments):
        return (f": {_EFFECTS[effect]} ", code(named[1]))
    is_node = effect == "Callback" or re.search(r"\.[cm]?[jt]sx?:", fault.targets[0])
    if is_node or (runtimes and "Python" not in runtimes):
        return (f": {_EFFECTS[effect]} JavaScript’s ", code("Error"))
    return (f": {_EFFECTS[effect]} Python’s ", code("RuntimeError"))


def how_it_was_made(proof: ProofEvidence) -> list[Block]:
    blocks = facts(_facts(proof))
    if proof.plan.command:
        blocks += [
            Paragraph(("To run it again, from the repository’s root:",)),
            Listing(shlex.join(proof.plan.command)),
        ]
    return fold("How it was made", blocks, essential=True)


def facts(named: Iterable[tuple[str, Iterable[Line]]]) -> list[Block]:
    """A table of the facts that have a value. A value that several cells share is given once."""
    rows = [(name, joined(dict.fromkeys(lines))) for name, lines in named]
    return table(["What", "Value"], [(name, line) for name, line in rows if line])


def commit_line(commit: Commit) -> Line:
    parts: list[Line] = [(code(commit.sha),) if commit.sha else ("not a git checkout",)]
    parts += [(code(commit.ref),)] * (commit.ref not in ("", commit.sha))
    parts += [(commit.subject,)] * bool(commit.subject)
    parts += [("with uncommitted changes",)] * commit.dirty
    parts += [("a folder that the user built",)] * commit.supplied
    return joined(parts, " · ")


def versions_line(versions: Mapping[str, str]) -> Line:
    return joined(((f"{name} {version}",) for name, version in sorted(versions.items())), ", ")


def _facts(proof: ProofEvidence) -> Iterator[tuple[str, Iterable[Line]]]:
    plan, declared, cells = proof.plan, proof.plan.declaration, proof.cells
    yield from ((side.title(), [commit_line(plan.commit(side))]) for side in SIDES)
    yield "Scenario", [(code(f"{plan.scenario}::{plan.name}"),)]
    yield "Claim", [(declared.claim,)]
    for index, fault in enumerate(declared.faults):
        options = [(code(f"{name}={value}"),) for name, value in fault.options.items()]
        found = [
            (f"at {cell.side}: ", code(tally.target)) for cell in cells for tally in cell.faults[index : index + 1]
        ]
        yield "Fault", [joined([_fault(fault), *options], ", "), *(found if len(fault.targets) > 1 else [])]
    yield "Taps", [(code(tap),) for tap in declared.taps]
    yield "Build", [(code(command),) for command in declared.build]
    yield "Copied in", [(code(path),) for path in declared.copy]
    yield "Cells", [(counted(len(cells), "cell") + ", one at a time" * declared.serial,)]
    windows = (" + ".join(f"{window.seconds:g} s" for window in cell.windows) for cell in cells if cell.windows)
    yield "Window", [(f"{each}: the fixed time for which the app was left to run",) for each in windows]
    views = [view for cell in cells for view in cell.views]
    yield "Viewport", map(_viewport, views)
    yield "Browser", [(view.browser,) for view in views]
    yield "Also allowed", [(code(origin),) for view in views for origin in view.allow]
    masks = [(still.name, mask) for cell in cells for still in cell.stills for mask in still.masked]
    yield "Masked", [(code(mask), f" in {name}") for name, mask in masks]
    yield "Servers", [(f"{w.server}: {', '.join(w.runtimes) or 'not watched'}",) for c in cells for w in c.watches]
    yield "Versions", [versions_line(plan.versions)]
    yield "Started", [(started,) for started in sorted(cell.started for cell in cells if cell.started)[:1]]


def _fault(fault: DeclaredFault) -> Line:
    targets = joined(((code(target),) for target in fault.targets), " or ")
    return (code(fault.effect), " in " if fault.kind == "function" else " on ", *targets)


def _viewport(view: View) -> Line:
    return (", ".join(filter(None, [f"{view.width} × {view.height}", view.theme, view.device])),)

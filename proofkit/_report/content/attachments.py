"""The screenshots and videos that a test runner took, base beside head."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from proofkit._evidence.events import Attachment
from proofkit._evidence.plan import Plan
from proofkit._report.document import Block, Fold, Heading, Line, Paragraph, Span, code, prose, table, titled
from proofkit._report.matrix import Repeats, Row
from proofkit._report.pairs import why_not_shown

_CAVEAT = (
    "These are the runner’s own. They are not byte-stable, and proofkit could not watch them for secrets."
    " report.html has them, and a comment has them only with `proofkit publish --runner-media`."
)


def attachments_section(plan: Plan, rows: Sequence[Row], folder: Path) -> Iterator[Block]:
    """The tests that failed somewhere are open, and the others folded."""
    failed: list[Block] = []
    passed: list[Block] = []
    for row in rows:
        for test in dict.fromkeys(test for side in row.sides for test, _ in _taken(side)):
            names = sorted({name for side in row.sides for of, name in _taken(side) if of == test})
            body = [[_entry(plan, side, test, name, folder) for side in row.sides] for name in names]
            blocks = titled((code(test), f", {row.occasion}"), table(["Base", "Head"], body, "sides"))
            (failed if test in row.failed_checks else passed).extend(blocks)
    if failed or passed:
        rest = [Fold("Of the tests that passed on both sides", tuple(passed))] if passed else []
        yield Heading(3, ("The test runner’s screenshots and videos",))
        yield Paragraph(prose(_CAVEAT), "caption")
        yield Fold("", (*failed, *rest), only="request")


def _taken(side: Repeats) -> dict[tuple[str, str], Attachment]:
    return {(each.test, each.name): each for each in side.shown.attachments} if side.shown else {}


def _entry(plan: Plan, side: Repeats, test: str, name: str, folder: Path) -> Line:
    if side.shown is None or (attachment := _taken(side).get((test, name))) is None:
        return (f"No {name}.",)
    if side.one_of_each_outcome[0].altered:
        return (f"Not shown: {name} (its cell was altered after the run).",)
    home = f"{plan.name}/{side.shown.folder}"
    if why := why_not_shown(attachment, folder / home, side.shown.files):
        return (f"Not shown: {name} ({why}).",)
    path = f"{home}/{attachment.file}"
    return (Span(f"{name}: {side.side}", "video" if name.startswith("video") else "picture", path=path),)

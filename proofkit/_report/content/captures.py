"""Stills that an agent took through the MCP server: before beside after, and no verdict."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from attrs import evolve

from proofkit._evidence.captures import Capture, Captures
from proofkit._evidence.events import Still
from proofkit._evidence.folder import CAPTURES
from proofkit._report.content.details import page_events
from proofkit._report.content.method import facts, versions_line
from proofkit._report.document import Block, Heading, Paragraph, code, fold, status, table
from proofkit._report.pairs import COMPARE, MediaPair, Pane, showing

_ROLES = ("before", "after")


def captures_section(record: Captures, folder: Path) -> Iterator[Block]:
    yield Heading(2, (status("Visual evidence", "neutral"),))
    caveat = "Each commit SHA was supplied by the agent, not verified: nothing checked what the server was running."
    yield Paragraph((f"An agent took these stills, and they carry no verdict. {caveat}",))
    for couple in couples(record.captures):
        taken = [capture for capture in couple if capture]
        page = _page(taken[-1])
        yield Heading(3, (code(page),))
        yield from table(
            ["Role", "Address", "Supplied SHA"], [(c.role, code(c.url), code(c.supplied_sha)) for c in taken]
        )
        numbers = "-".join(str(capture.number) for capture in taken)
        for index, name in enumerate(dict.fromkeys(still.name for capture in taken for still in capture.stills)):
            before, after = (_pane(*each, name, record, folder) for each in zip(_ROLES, couple, strict=True))
            stem = f"{CAPTURES}/{COMPARE}/{numbers}-{name if name.isalnum() else index}"
            yield MediaPair(
                kind="still", subject=page, name=name, occasion="before and after", panes=(before, after), stem=stem
            )
    yield from page_events((f"capture {c.number} ({c.role})", c.page_events) for c in record.captures)
    yield from fold("How it was made", facts([("Versions", [versions_line(record.versions)])]))


def couples(captures: Sequence[Capture]) -> list[tuple[Capture | None, Capture | None]]:
    """Each "after" with a "before" of the same page, whatever the port; failing that, with one that is left over."""
    befores, afters = ([capture for capture in captures if capture.role == role] for role in _ROLES)
    partners: dict[int, Capture] = {}
    for after in afters:
        if alike := [before for before in befores if _page(before) == _page(after)]:
            earlier = [before for before in alike if before.number < after.number]
            partners[after.number] = earlier[-1] if earlier else alike[0]
    pages = {_page(after) for after in afters}
    unmatched = [before for before in befores if _page(before) not in pages]
    partners |= zip([after.number for after in afters if after.number not in partners], unmatched, strict=False)
    alone = [(before, None) for before in befores if before not in partners.values()]
    return [*((partners.get(after.number), after) for after in afters), *alone]


def _page(capture: Capture) -> str:
    try:
        return urlsplit(capture.url)._replace(scheme="", netloc="").geturl() or "/"
    except ValueError:
        return capture.url


def _pane(role: str, capture: Capture | None, name: str, record: Captures, folder: Path) -> Pane:
    pane = Pane(label=role, commit=f"{capture.supplied_sha[:7]} (supplied)" if capture else "")
    stills: dict[str, Still] = {still.name: still for still in capture.stills} if capture else {}
    if name not in stills:
        return evolve(pane, absent="it was not captured")
    return showing(pane, stills[name], folder, CAPTURES, record.files)

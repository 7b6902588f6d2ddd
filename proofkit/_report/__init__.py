"""Everything that is derived from evidence. It depends on the evidence alone, so it can be rebuilt byte for byte."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from proofkit._evidence import store
from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import Verdict
from proofkit._report import derived, media
from proofkit._report.content import compose
from proofkit._report.document import Block, pairs_in
from proofkit._report.junit import junit
from proofkit._report.markdown import COMMENT_LIMIT, comment, never
from proofkit._report.sarif import sarif
from proofkit._report.section import replace_section
from proofkit._report.viewer import viewer


def write_report(
    folder: Path,
    evidence: Evidence,
    verdict: Verdict,
    *,
    media_url: str | None = None,
    drafts: Sequence[media.Draft] = (),
) -> list[str]:
    """Replace the comparison media, the reports and their manifest. `media_url` is where the folder is hosted.

    Returns a warning for each comparison that could not be made. The report then shows its two sides apart.
    """
    derived.remove(folder, evidence)
    blocks = compose(evidence, verdict, folder)
    drawn = media.draw(folder, pairs_in(blocks), drafts)
    store.write_atomically(folder / derived.MARKDOWN, _comment(blocks, folder, media_url).encode())
    store.write_atomically(folder / derived.HTML, viewer(blocks, folder, drawn).encode())
    store.write_atomically(folder / derived.JUNIT, junit(verdict, evidence.gates, evidence.sweep))
    if evidence.sweep:
        store.write_atomically(folder / derived.SARIF, sarif(evidence, evidence.sweep))
    derived.record(folder, evidence)
    return [each.problem for each in drawn.values() if each.problem]


def write_into(file: Path, folder: Path, *, media_url: str | None = None) -> None:
    """Put the folder's report in the marked section of `file`. Without `media_url`, links lead from there to it."""
    relative = quote(os.path.relpath(folder.resolve(), file.parent.resolve()), errors="surrogateescape")
    blocks = compose(store.read(folder), store.read_verdict(folder), folder)
    replace_section(file, _comment(blocks, folder, media_url or relative))


def _comment(blocks: Sequence[Block], folder: Path, media_url: str | None) -> str:
    prefix = media_url.rstrip("/") + "/" if media_url else ""
    return comment(blocks, folder, lambda path: prefix + quote(path), never, COMMENT_LIMIT)

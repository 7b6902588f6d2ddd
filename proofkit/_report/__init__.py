"""Everything that is derived from evidence. It depends on the evidence alone, so it can be rebuilt byte for byte."""

import os
from pathlib import Path
from urllib.parse import quote

from proofkit._evidence import store
from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import Verdict
from proofkit._report import derived, media
from proofkit._report.content import compose
from proofkit._report.document import pairs_in
from proofkit._report.junit import junit
from proofkit._report.markdown import COMMENT_LIMIT, markdown
from proofkit._report.section import replace_section
from proofkit._report.viewer import viewer


def write_report(folder: Path, evidence: Evidence, verdict: Verdict, *, media_url: str | None = None) -> list[str]:
    """Replace the comparison media, report.md, report.html and junit.xml. `media_url` is where the folder is hosted.

    Returns a warning for each comparison that could not be made. The report then shows its two sides apart.
    """
    derived.remove(folder, evidence)
    blocks = compose(evidence, verdict, folder)
    drawn = media.draw(folder, pairs_in(blocks))
    text = _comment(folder, evidence, verdict, media_url)
    store.write_atomically(folder / derived.MARKDOWN, text.encode())
    store.write_atomically(folder / derived.HTML, viewer(blocks, folder, drawn).encode())
    store.write_atomically(folder / derived.JUNIT, junit(verdict, evidence.gates))
    derived.record(folder, evidence)
    return [each.problem for each in drawn.values() if each.problem]


def write_into(file: Path, folder: Path, *, media_url: str | None = None) -> None:
    """Put the folder's report in the marked section of `file`. Without `media_url`, links lead from there to it."""
    relative = quote(os.path.relpath(folder.resolve(), file.parent.resolve()), errors="surrogateescape")
    replace_section(file, _comment(folder, store.read(folder), store.read_verdict(folder), media_url or relative))


def _comment(folder: Path, evidence: Evidence, verdict: Verdict, media_url: str | None) -> str:
    prefix = media_url.rstrip("/") + "/" if media_url else ""
    return markdown(evidence, verdict, folder=folder, url=lambda path: prefix + quote(path), limit=COMMENT_LIMIT)

"""proofkit standin"""

from pathlib import Path

import attrs
import click

from proofkit._cli import terminal
from proofkit._secrets import Redactor
from proofkit._standins import har
from proofkit._standins.learning.summary import HarSummary, summarise
from proofkit._standins.secrets import secrets
from proofkit._words import listed


@click.command("standin")
@click.argument("file", metavar="HAR", type=click.Path(path_type=Path))
@click.option("--host", metavar="HOST", help="Keep only the requests to this host.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(file: Path, host: str | None, as_json: bool) -> None:
    """Show what a stand-in with learn=True learns from a HAR file.

    For each collection it prints what was learned, what was not, and which further recording would settle that.
    """
    recordings = har.read(file)
    redactor = Redactor({secret for recording in recordings for secret in secrets(recording)})
    summary = summarise(har.of_host(file, recordings, host))
    if as_json:
        terminal.show_json(redactor.record(attrs.asdict(summary)))
    else:
        terminal.show(redactor.without_secrets("\n\n".join(_paragraphs(summary))))


def _paragraphs(summary: HarSummary) -> list[str]:
    paragraphs = [f"Requests: {summary.requests:,}. Collections: {len(summary.collections):,}."]
    for lesson in summary.collections:
        lines = [lesson.path, "  Learned:", *(f"    {each}" for each in lesson.learned)]
        if lesson.not_learned:
            lines += ["  Not learned:", *(f"    {each.what} {each.remedy}" for each in lesson.not_learned)]
        paragraphs.append("\n".join(lines))
    if not summary.collections:
        paragraphs.append("Nothing was learned. Record a JSON listing, two creates, and a read of each new object.")
    if summary.only_replayed:
        paragraphs.append(f"Only replayed word for word: {listed(summary.only_replayed, 20)}.")
    return paragraphs

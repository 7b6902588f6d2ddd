"""proofkit record-agent"""

from pathlib import Path

import click

from proofkit._agents.recorder.relay import record
from proofkit._agents.recorder.writer import TranscriptWriter
from proofkit._cli import terminal


@click.command("record-agent")
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("agent", metavar="-- COMMAND...", nargs=-1, required=True)
def command(out: Path, agent: tuple[str, ...]) -> int:
    """Record a real ACP agent as a transcript that `proofkit.replay.load` reads.

    Give this whole command line to the app as its agent. It runs COMMAND, passes everything on unchanged, and adds
    each turn to OUT, without credentials, as the turn ends. It exits with COMMAND's code.
    """
    writer = TranscriptWriter(out)
    if writer.earlier_turns:
        terminal.say(f"Adding to the turns in {out}. To record afresh, delete it first.")
    return record(writer, agent)

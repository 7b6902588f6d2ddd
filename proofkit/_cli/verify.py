"""proofkit verify"""

from pathlib import Path

import click

from proofkit._cli import terminal
from proofkit._evidence import store
from proofkit._exits import ExitCode
from proofkit._judge import judge
from proofkit._report.verify import verify


@click.command("verify")
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
def command(folder: Path) -> ExitCode:
    """Re-check an evidence folder's hashes, its stills' stability receipts, its verdict and its report.

    It needs no browser, checkout or scenario, and changes nothing. It exits 0 if the folder is intact, whatever the
    verdict; 4 if it was altered or the stored verdict does not follow from it; 2 if it is not evidence.
    """
    if problems := verify(folder):
        terminal.show("\n".join([f"{folder} does not verify:", *(f"  {problem}" for problem in problems)]))
        terminal.show(
            "Restore it, or run the proof again. `proofkit report` judges it as it is and rebuilds the report."
        )
        return ExitCode.INCONCLUSIVE
    verdict, today = store.read_verdict(folder).verdict, judge(store.read(folder)).verdict
    outcome = f"the evidence gives the stored verdict, {verdict}" if verdict else "it carries no verdict"
    terminal.show(f"{folder} is intact: hashes and receipts hold, and {outcome}.")
    if verdict and verdict != today:
        terminal.warn(f"By rules added since it was stored, it is {today}. `proofkit report` gives the reasons.")
    return ExitCode.OK

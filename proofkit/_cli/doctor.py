"""`proofkit doctor`."""

import click

from proofkit._browser.find import find_browser
from proofkit._cli import terminal
from proofkit._errors import ProofkitError, UsageError
from proofkit._exits import ExitCode
from proofkit._setup.doctor import examine, install_browser

_MARKS = {True: "ok", False: "FAILED", None: "absent"}


@click.command()
@click.option("--install", is_flag=True, help="First fetch Playwright's Chromium, if there is no other.")
@click.option("--browser", metavar="PATH", help="The Chromium to try.")
def command(install: bool, browser: str | None) -> ExitCode:
    """Launch Chromium, take a still, encode a clip and fire each kind of fault. Exits 1 if any of that fails."""
    if install and not _has_browser(browser):
        terminal.say("Installing Playwright's Chromium.")
        install_browser()
    failed = False
    for finding in examine(browser):
        detail = finding.detail.replace("\n", "\n" + " " * 19)
        terminal.show(f"{_MARKS[finding.works]:8}{finding.subject:11}{detail}")
        failed |= finding.works is False
    return ExitCode.FAILED if failed else ExitCode.OK


def _has_browser(named: str | None) -> bool:
    try:
        find_browser(named)
    except UsageError:
        raise  # a download would not mend a wrong path
    except ProofkitError:
        return False
    return True

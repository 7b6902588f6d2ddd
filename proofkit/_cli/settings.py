"""The repository's settings, for the commands that take a test command."""

from collections.abc import Sequence
from pathlib import Path

from proofkit._builds.git import Git
from proofkit._errors import UsageError
from proofkit._scenario.command import spelt
from proofkit._scenario.settings import Settings, read_settings


def settings_of(repo: Path) -> Settings:
    """Those of the repository that holds the folder `repo`, or of that folder if none does."""
    return read_settings(Path(Git(repo).ask("rev-parse", "--show-toplevel") or repo))


def or_from_settings(
    repo: Path, command: Sequence[str], build: Sequence[str], copy: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """COMMAND, --build and --copy. The settings supply each one that the command line leaves out."""
    settings = settings_of(repo)
    if not (command or settings.tests):
        raise UsageError("Name the test command after --, or run `proofkit init`, which works it out and saves it.")
    return (
        tuple(command) or settings.tests or (),
        tuple(build) or tuple(map(spelt, settings.build)),
        tuple(copy) or settings.copy,
    )

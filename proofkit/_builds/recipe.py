"""How one side is built, and what makes two builds the same."""

import functools
import platform
import re
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from proofkit._builds import cache, copies, installs
from proofkit._builds.checkout import check_out
from proofkit._builds.conditions import environment, named_by
from proofkit._builds.locks import POLL, BuildCancelled
from proofkit._builds.packing import extract
from proofkit._builds.source import Archive, Revision, Source
from proofkit._errors import ProofkitError, UsageError
from proofkit._processes.supervised import Supervised
from proofkit._scenario.command import fill, refuse_shell_syntax, spelt

TIMEOUT = 3600  # for each command
_LONGEST_LOG = 4 * 2**20
_LAYOUT = 2  # of a cache entry: raising it retires every build


class BuildFailed(ProofkitError):
    """The message holds none of the build's output. That is in `log`, which is not redacted yet."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


@frozen
class Recipe:
    source: Source
    commands: Sequence[Sequence[str]]
    copy: Sequence[str]
    logs: Path
    cancel: threading.Event

    def validate(self) -> None:
        installs.refuse_shared_installs(self.commands)
        for command in self.commands:
            refuse_shell_syntax(command)
            if found := re.search(r"(?<!\$)\{(port|home|scratch)\}", " ".join(command)):
                raise UsageError(
                    f"The build command `{spelt(command)}` uses {found[0]}, but a build belongs to no cell. "
                    "It can use {checkout} and {python}."
                )

    @functools.cached_property
    def key(self) -> str:
        """Builds with one key may still have been made under other conditions."""
        commands = [[fill(word, {"python": sys.executable}) for word in command] for command in self.commands]
        system = (sys.platform, platform.machine(), sys.version)
        return cache.name(
            _LAYOUT, self.source.commit.tree, commands, copies.identity(self.source.root, self.copy), system
        )

    @functools.cached_property
    def named(self) -> set[str]:
        return named_by(self.source, self.commands, self.copy)

    def make(self, checkout: Path) -> None:
        origin = self.source.origin
        if isinstance(origin, Archive):
            extract(origin.file, checkout)
        elif isinstance(origin, Revision):
            check_out(origin, checkout)
        copies.copy_into(checkout, self.source.root, self.copy)
        self.logs.mkdir(parents=True, exist_ok=True)
        log = Path(tempfile.mkdtemp(dir=self.logs, prefix="build-"), "output.log")
        for command in self.commands:
            if problem := self._run(command, checkout, log):
                raise BuildFailed(f"The build command `{spelt(command)}` {problem}", _tail(log))

    def _run(self, command: Sequence[str], checkout: Path, log: Path) -> str | None:
        before, last_full, filled = installs.installed(), cache.disk_last_full(), False
        argv = [fill(word, {"python": sys.executable, "checkout": checkout}) for word in command]
        deadline = time.monotonic() + TIMEOUT
        try:
            supervised = Supervised.start(argv, env=environment(checkout), cwd=checkout, stdout=log)
        except UsageError as refusal:
            return f"did not start. {refusal}"
        with supervised:
            while not supervised.wait(POLL):
                filled = filled or cache.disk_is_full()
                if self.cancel.is_set():
                    raise BuildCancelled
                if time.monotonic() > deadline:
                    return f"was still running after {TIMEOUT} s. It must end by itself; servers belong in run.server."
        if filled or cache.disk_is_full() or cache.disk_last_full() != last_full:
            return f"ran while the disk was full. {cache.FREE_SPACE}"
        if changed := sorted(before ^ installs.installed()):
            return f"changed proofkit's own environment ({', '.join(changed)}). Undo that with pip. {installs.REMEDY}"
        if supervised.problems:
            return f"failed. {' '.join(supervised.problems)}"
        code = supervised.returncode or 0
        return (f"exited with code {code}." if code > 0 else f"was killed by signal {-code}.") if code else None


def _tail(log: Path) -> str:
    with log.open("rb") as file:
        if (excess := log.stat().st_size - _LONGEST_LOG) > 0:
            file.seek(excess)
            file.readline()  # half a secret would not be recognised
        return file.read().decode(errors="replace")

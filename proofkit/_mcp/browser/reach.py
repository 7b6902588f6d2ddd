"""Where an agent's browser may connect."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

from attrs import frozen

from proofkit._browser.guard.policy import Allowed, AnyLoopback, Destination
from proofkit._cache import cache_dir
from proofkit._processes.standalone.reclaim import Claim

JOURNAL = ".proofkit"  # as in a cell's scratch, so that one search finds the browsers of both


@frozen
class Reach:
    """A `Policy`: loopback less proofkit's own ports, and the origins that the operator allowed."""

    own_ports: tuple[int, ...]
    allowed: tuple[Allowed, ...] = ()

    def permits(self, destination: Destination) -> bool:
        if destination.is_loopback:
            return AnyLoopback({*self.own_ports, *_debugging_ports()}).permits(destination)
        return any(each.permits(destination) for each in self.allowed)

    def direct(self) -> Collection[Destination]:
        return ()


def _debugging_ports() -> Iterator[int]:
    """Those of every browser that proofkit runs: this session's two, a proof's, another session's. None has a password."""
    for note in (cache_dir() / "runs").glob("*"):
        with contextlib.suppress(OSError, ValueError, TypeError):  # its run is just beginning or ending
            for file in Path(Claim.decode(note.read_bytes()).scratch).glob(
                f"*/{JOURNAL}/capture/*/*/DevToolsActivePort"
            ):
                with contextlib.suppress(OSError, ValueError):
                    yield int(file.read_text().partition("\n")[0])

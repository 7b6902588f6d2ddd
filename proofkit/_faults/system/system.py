"""A cell's way to its monitor, with the failures that come between steps or from the scenario's own requests."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from typing import Literal

from proofkit._evidence.events import Access
from proofkit._evidence.journal import Journal
from proofkit._faults.records import CodeRoots, own_frames
from proofkit._faults.system.faults import Source, SystemFaults
from proofkit._faults.system.monitor import Monitor
from proofkit._faults.system.names import Names
from proofkit._faults.system.processes import descriptors_of
from proofkit._processes.loop import Loop
from proofkit._processes.standalone import table
from proofkit._processes.wait import until
from proofkit._scenario.effects import PowerCut

_SETTLING = 1  # seconds
_LONG_UPLOAD = 1024  # bytes; a shorter one travels in one piece


class System:
    def __init__(
        self, journal: Journal, loop: Loop, roots: CodeRoots, faults: SystemFaults, included: Sequence[str]
    ) -> None:
        self.faults, self.names = faults, Names(roots, str(journal.folder.resolve()), included, faults.without_secrets)
        self.monitor = Monitor(journal, loop, roots, faults, self.names)
        self._scratch = roots.scratch
        self._requests: list[Access] = []  # of this step

    def begin_step(self, name: str) -> None:
        self.monitor.files.lift()
        self.monitor.connections.answering, self._requests = {}, []
        self.faults.begin_step(name)
        if self.monitor.connections.cut_if_due():
            self.settle()

    def end(self) -> None:
        """The scenario is over, and no failure lasts."""
        self.faults.end()
        self.monitor.files.lift()
        self.monitor.connections.cut_silent()

    def end_step(self) -> None:
        self.settle()
        for access in self._requests:
            stacks = self.monitor.connections.answering.get(access.subject, ())
            self.faults.trace(access, Source(None), max(stacks, key=lambda each: len(own_frames(each)), default=()))

    def settle(self) -> None:
        """Let the app finish what the last step set off, so that it falls in the same step in every run."""
        pids, seen = [process.pid for process in self.monitor.processes()], [-1]

        def is_quiet() -> bool:
            seen.append(self.monitor.calls)
            if self.monitor.connections.expects_answer_soon():
                return False
            is_idle = self.monitor.is_idle() and not any(map(table.is_busy, pids)) and self.monitor.is_idle()
            return is_idle and seen[-2] == seen[-1] == self.monitor.calls

        if pids:
            until(is_quiet, _SETTLING, sleep=lambda seconds: time.sleep(seconds / 2))

    @contextlib.contextmanager
    def power_cut(self) -> Iterator[set[str]]:
        """If one is due after this step, gives the servers to kill. The files are put back as the block ends."""
        writes = list(self.monitor.files.last_writes.values())
        fault = None
        is_harmful = self.faults.has(PowerCut) and any(
            self.faults.endangers(each, by_a_kill=True) for _, each in writes
        )
        for path, source in () if is_harmful else writes[-1:]:
            access = Access("file", "cut", self.names.of_file(path), writes=True)
            fault = self.faults.firing(access, source, real_names=(path, self.names.in_cell(path)))
        launches = [source.launched for _, source in writes if fault and source.launched]
        yield {launched.server for launched in launches if launched.server}
        if fault and isinstance(fault.effect, PowerCut) and self.monitor.disk:
            self.monitor.disk.cut_power(undo_renames=fault.effect.undo_renames)

    def hang_up(self, server: str, method: str, target: str, size: int) -> Literal["upload", "answer"] | None:
        """Where the scenario's client is to hang up in this request, if at all."""
        request, writes = self.names.of_request(method, target), method not in ("GET", "HEAD")
        stages: tuple[Literal["upload", "answer"], ...] = ("upload", "answer") if size >= _LONG_UPLOAD else ("answer",)
        accesses = [(on, Access("client", on, server, request, "HTTP", writes)) for on in stages]
        self._requests = self._requests or [access for _, access in accesses]
        return next((on for on, access in accesses if self.faults.firing(access, Source(None))), None)

    def held(self) -> dict[str, int]:
        """How many the app has of each thing that a failure can leak."""
        pids = [process.pid for process in self.monitor.processes()]
        files = (os.path.join(folder, name) for folder, _, found in os.walk(self._scratch) for name in found)
        return {
            "descriptor": sum(len(descriptors_of(pid)) for pid in pids),
            "child process": sum(len(table.family(pid)) for pid in pids),
            "file": sum(not self.names.is_ignored(file) for file in files),
        }

    @contextlib.contextmanager
    def probing(self, server: str) -> Iterator[None]:
        self.faults.probed.add(server)
        try:
            yield
        finally:
            self.faults.probed.discard(server)

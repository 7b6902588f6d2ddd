"""A cell's stand-ins."""

import os
from contextlib import ExitStack

from proofkit._errors import UsageError
from proofkit._evidence.journal import Journal
from proofkit._processes.endpoint import Endpoint
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario import require, saved


class StandIns(ExitStack):
    def __init__(self, journal: Journal, loop: Loop, ports: Ports) -> None:
        super().__init__()
        self._journal = journal
        self._loop = loop
        self._ports = ports
        self._names: set[str] = set()

    def open(self, name: str, har: str | os.PathLike[str], *, host: str | None = None) -> Endpoint:
        from proofkit._processes.serving import serving  # only a cell with a stand-in pays for aiohttp
        from proofkit._standins.service import RecordedService

        if require.name("the stand-in's name", name) in self._names:
            raise UsageError(f"This cell already has the stand-in {name!r}. Give each its own name.")
        if host is not None:
            require.text("a stand-in's host", host)
        self._names.add(name)
        service = RecordedService(name, saved.find("HAR", har), host, self._journal)
        return self.enter_context(serving(service.answer, self._loop, self._ports.reserve()))

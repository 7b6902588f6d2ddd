"""A cell's stand-ins, as a scenario sees them."""

import json
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal

from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._evidence.journal import Journal
from proofkit._processes.endpoint import Endpoint
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario import require, saved
from proofkit._scenario.marks import looks_at_app

if TYPE_CHECKING:
    from proofkit._standins.service import RecordedService


@frozen
class Received:
    """A request that a stand-in received. `path` has no query, and the headers' names are in lower case."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str] = field(repr=False)
    body: bytes = field(repr=False)
    status: int
    answer: Literal["recorded", "inferred", "withheld"]

    def json(self) -> Any:
        """The body, parsed."""
        return json.loads(self.body)


@looks_at_app
@frozen
class StandIn(Endpoint):
    """A service that answers from a HAR file, on loopback. `run.standin` makes it."""

    _service: "RecordedService" = field(repr=False, eq=False)
    _loop: Loop = field(repr=False, eq=False)

    @property
    def requests(self) -> list[Received]:
        """The requests so far, in order."""
        return list(self._service.received)

    def objects(self, path: str) -> list[dict[str, Any]]:
        """The objects that the collection at `path` is known to hold now. It needs `learn=True`."""
        return self._loop.call(self._service.objects(require.text("a collection's path", path)))


class StandIns(ExitStack):
    def __init__(self, journal: Journal, loop: Loop, ports: Ports) -> None:
        super().__init__()
        self._journal = journal
        self._loop = loop
        self._ports = ports
        self._names: set[str] = set()

    def open(self, name: str, har: str | os.PathLike[str], *, host: str | None = None, learn: bool = False) -> StandIn:
        from proofkit._processes.serving import serving  # only a cell with a stand-in pays for aiohttp
        from proofkit._standins.service import RecordedService

        if require.name("the stand-in's name", name) in self._names:
            raise UsageError(f"This cell already has the stand-in {name!r}. Give each its own name.")
        if host is not None:
            require.text("a stand-in's host", host)
        self._names.add(name)
        learn = require.flag("a stand-in's learn", learn)
        service = RecordedService(name, saved.find("HAR", har), self._journal, host=host, learn=learn)
        endpoint = self.enter_context(serving(service.answer, self._loop, self._ports.reserve()))
        return StandIn(endpoint.url, endpoint.port, service, self._loop)

"""Links: loopback proxies on which faults fire.

A link relays bytes. It follows the HTTP in them only if some fault needs to see requests, or the far end needs its
own name in the Host header.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Mapping

from attrs import field, frozen

from proofkit._evidence.journal import Journal
from proofkit._faults.ledger import Ledger
from proofkit._faults.links.faults import LinkFaults
from proofkit._faults.links.relay import Truncated, splice, through
from proofkit._faults.links.requests import Conversation
from proofkit._faults.links.stream import Stream
from proofkit._faults.links.upstream import Upstream
from proofkit._faults.spills import before_connecting
from proofkit._processes.endpoint import Endpoint
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.fault import Fault

_HOST = "127.0.0.1"
_BACKLOG = 1024
_ACCEPTING = 0.01  # a client is connected a few turns of the loop before the link learns of it


@frozen
class LinkEndpoint(Endpoint):
    """A link, listening on loopback. `url` has no trailing slash."""

    _cut: Callable[[], int] = field(repr=False, eq=False)

    def cut(self) -> int:
        """Reset the connections that are open, and return how many. New ones are still let through.

        If the proof has a `Reset` fault on this link, the cut is a firing of that fault, so a control cuts nothing.
        """
        return self._cut()


@contextlib.contextmanager
def opened(
    name: str,
    url: str,
    ledgers: Mapping[Fault, Ledger],
    journal: Journal,
    loop: Loop,
    ports: Ports,
    *,
    starting: Callable[[], bool],
) -> Iterator[LinkEndpoint]:
    faults = LinkFaults(name, ledgers, journal, starting)
    upstream = Upstream.parse(url, http=faults.need_requests)
    before_connecting(journal, upstream.port)
    port = ports.reserve()
    connections = _Connections(upstream, faults)
    listener = loop.call(loop.asyncio.create_server(connections.accept, _HOST, port, backlog=_BACKLOG))
    try:
        yield LinkEndpoint(upstream.through(f"{_HOST}:{port}"), port, lambda: loop.call(connections.cut()))
    finally:
        loop.asyncio.call_soon_threadsafe(listener.close)
        loop.call(connections.drop())


class _Connections:
    def __init__(self, upstream: Upstream, faults: LinkFaults) -> None:
        self._upstream = upstream
        self._faults = faults
        self._open: dict[asyncio.Task[None], Stream] = {}

    def accept(self) -> asyncio.Protocol:
        def connected(_: object, writer: asyncio.StreamWriter) -> None:
            client.writer = writer
            task = asyncio.create_task(self._serve(client))
            self._open[task] = client
            task.add_done_callback(self._finish)

        client = Stream()
        return asyncio.StreamReaderProtocol(client, connected)

    async def cut(self) -> int:
        """A client that has just left may not have been cleared away yet, and cutting it would be no defect."""
        await asyncio.sleep(_ACCEPTING)
        alive = [
            client for client in list(self._open.values()) if not client.ended.is_set() or await client.is_listening()
        ]
        if not (alive and self._faults.count_cut()):
            return 0
        await self.drop()
        return len(alive)

    async def drop(self) -> None:
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    async def _serve(self, client: Stream) -> None:
        passage = self._faults.connection()
        if await passage.apply_faults("entry"):
            raise ConnectionResetError
        send = through(passage, client.send)
        if self._faults.need_requests or self._upstream.needs_own_name:
            await Conversation(client, send, self._upstream, self._faults).run()
        else:
            await splice(client, await self._upstream.connect(), send)

    def _finish(self, task: asyncio.Task[None]) -> None:
        client = self._open.pop(task)
        error = ConnectionAbortedError() if task.cancelled() else task.exception()
        if error is None or isinstance(error, Truncated):
            client.close()
            return
        client.reset()
        if isinstance(error, Exception) and not isinstance(error, OSError):
            self._faults.failed(error)

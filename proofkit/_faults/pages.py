"""A page's requests as accesses: traced and counted like those of a process, with the lines that they come from."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from proofkit._evidence.events import Access, Spared
from proofkit._faults.node.page import PageHook
from proofkit._faults.system.faults import Source
from proofkit._faults.system.system import System
from proofkit._loopback import is_loopback
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import PageRequest


class PageFaults:
    def __init__(self, system: System, hook: PageHook) -> None:
        self._faults, self._names, self._hook = system.faults, system.names, hook

    def name_of(self, method: str, url: str) -> str:
        return self._names.of_request(method, urlsplit(url).path)

    async def firing(
        self, kind: str, method: str, url: str, stacks: Sequence[Sequence[dict[str, Any]]]
    ) -> Fault | None:
        address = urlsplit(url)
        if not (address.hostname and self._faults.may_want(PageRequest)):
            return None
        port = address.port or (443 if address.scheme in ("https", "wss") else 80)
        if not (server := is_loopback(address.hostname) and self._names.of_peer("127.0.0.1", port)):
            self._faults.spare(Spared(kind="host", name=f"{address.hostname}:{port}"))
            return None
        request, frames = self.name_of(method, url), await self._hook.frames(stacks)
        access = Access("page", kind, server, request, "HTTP", writes=method not in ("GET", "HEAD"))
        return self._faults.firing(access, Source(None, lambda: frames))

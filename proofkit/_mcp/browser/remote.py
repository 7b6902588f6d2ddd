"""A browser as the server sees it: started on first use, and again after it was lost."""

import contextlib
import itertools
import os
import pickle
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import anyio
from anyio.abc import SocketStream
from attrs import evolve

from proofkit._browser.find import find_browser
from proofkit._browser.guard.policy import Allowed, Destination, Loopback
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import PageEvent
from proofkit._evidence.journal import Journal
from proofkit._evidence.seal import tail
from proofkit._mcp.browser.actions import ActionResult, BrowserRequest, WorkerSettings
from proofkit._mcp.session import McpSession
from proofkit._processes.logs import read_log
from proofkit._processes.supervised import Supervised

PATIENCE = 240  # seconds; longer than all the waits of one request together
# Chromium itself keeps a web page from file: and the like, and logs that as an error.
_CHROMIUMS_REFUSAL = re.compile(
    r"^Not allowed to (load local resource|navigate top frame to data URL)"
    r"|^Fetch API cannot load .* URL scheme"
    r"|: net::ERR_(UNSAFE_REDIRECT|UNSAFE_PORT|UNKNOWN_URL_SCHEME)$"
)
_AGAIN = "The next capture or local_browser_open starts a new one, with no cookies."


class RemoteBrowser:
    """One request at a time."""

    def __init__(self, session: McpSession, name: str, *, allow: Sequence[str] = ()) -> None:
        self._home = session.scratch / name
        self.journal = Journal.begin(self._home / ".proofkit")
        self._named = session.options.browser
        self._allow = allow
        self._reach = Loopback(session.own_ports, tuple(map(Allowed.parse, allow)))
        self._socket = self._home / "socket"
        self._log = self._home / "log"
        self._supervised: Supervised | None = None
        self._heard = 0

    @property
    def started(self) -> bool:
        return self._supervised is not None

    def require_reachable(self, url: str) -> None:
        """Explain what the guard would only refuse, and keep out the schemes that need no connection."""
        destination = Destination.of(url) if re.match(r"(?i)https?://", url) else None
        if destination and self._reach.permits(destination):
            return
        self.journal.add(PageEvent(kind="refused", text=f"a navigation to {url}", at=self.journal.now()))
        if not (destination and destination.host):
            raise UsageError("url must be an http or https address, such as http://localhost:3000/.")
        if destination.is_loopback:
            raise UsageError(f"url is refused: port {destination.port} is proofkit's own. Name the app's.")
        places = ", ".join(["localhost", "*.localhost", "127.0.0.0/8", "[::1]", *self._allow])
        raise UsageError(
            f"url is refused: this browser reaches only {places}. "
            "The operator can add an origin, for captures alone, with --allow."
        )

    def news(self) -> list[PageEvent]:
        """The refusals, failed requests and console errors that have not been told yet."""
        events = list(itertools.islice(self.journal.read(PageEvent), self._heard, None))
        self._heard += len(events)
        return [evolve(event, kind="refused") if _CHROMIUMS_REFUSAL.search(event.text) else event for event in events]

    async def send(self, request: BrowserRequest) -> ActionResult:
        """If this is cancelled, the worker still finishes the request."""
        if self._supervised and not self._supervised.running:
            await self.close()
        supervised = self._supervised or await anyio.to_thread.run_sync(self._start)
        try:
            with anyio.fail_after(PATIENCE):
                async with await self._connect(supervised) as worker:
                    await worker.send(pickle.dumps(request))
                    outcome: ActionResult = pickle.loads(b"".join([chunk async for chunk in worker]))
        except TimeoutError:
            await self.close()
            return ActionResult(error=f"The browser did not answer for {PATIENCE} s and was ended. {_AGAIN}")
        except (EOFError, pickle.UnpicklingError, anyio.BrokenResourceError):
            await self.close()
            return ActionResult(error=f"The browser was lost. {_AGAIN}\n{tail(read_log(self._log))}".strip())
        if outcome.browser_lost:
            await self.close()
        return outcome

    async def close(self) -> None:
        supervised, self._supervised = self._supervised, None
        if supervised:
            with anyio.CancelScope(shield=True), contextlib.suppress(ProofkitError):  # the end of scratch tries again
                await anyio.to_thread.run_sync(supervised.kill)

    def _start(self) -> Supervised:
        settings = WorkerSettings(
            socket=self._socket, journal=self.journal, executable=find_browser(self._named), reach=self._reach
        )
        (file := self._home / "settings.pickle").write_bytes(pickle.dumps(settings))
        self._socket.unlink(missing_ok=True)
        self._log.unlink(missing_ok=True)
        self._supervised = Supervised.start(
            [sys.executable, "-P", "-m", f"{__package__}.worker", str(file)],
            env={**os.environ, "TMPDIR": str(self._home)},
            cwd=Path.cwd(),
            stdout=self._log,
        )
        return self._supervised

    async def _connect(self, supervised: Supervised) -> SocketStream:
        while supervised.running:
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                return await anyio.connect_unix(self._socket)
            await anyio.sleep(0.05)
        raise EOFError

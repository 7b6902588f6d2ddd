"""The local_browser tools."""

from typing import Any

import anyio

from proofkit._errors import ProofkitError
from proofkit._mcp import arguments
from proofkit._mcp.answer import Answer, event_facts, some
from proofkit._mcp.browser import errands
from proofkit._mcp.browser.remote import RemoteBrowser
from proofkit._mcp.lease import Allowance, Lease
from proofkit._mcp.progress import Progress

ACTIONS = 300
_MOST_NOTES = 20


class LocalBrowser:
    def __init__(self, lease: Lease) -> None:
        self._actions = Allowance("browser actions", ACTIONS)
        self._browser = RemoteBrowser(lease, "tab")
        self._in_turn = anyio.Lock()

    async def open(self, given: arguments.LocalBrowserOpen, progress: Progress) -> Answer:
        return await self._act(errands.Open(given.url, given.viewport), progress)

    async def click(self, given: arguments.LocalBrowserClick, progress: Progress) -> Answer:
        return await self._act(errands.Click(given.target), progress)

    async def fill(self, given: arguments.LocalBrowserFill, progress: Progress) -> Answer:
        return await self._act(errands.Fill(given.target, given.value), progress)

    async def press(self, given: arguments.LocalBrowserPress, progress: Progress) -> Answer:
        return await self._act(errands.Press(given.key), progress)

    async def snapshot(self, _: arguments.LocalBrowserSnapshot, progress: Progress) -> Answer:
        return await self._act(errands.Snapshot(), progress)

    async def shoot(self, _: arguments.LocalBrowserScreenshot, progress: Progress) -> Answer:
        return await self._act(errands.Screenshot(), progress)

    async def close(self) -> None:
        await self._browser.close()

    async def _act(self, action: errands.Action, progress: Progress) -> Answer:
        async with progress.turn(self._in_turn, "action"):
            self._actions.spend()
            try:
                outcome = await self._send(action)
            except ProofkitError as error:
                outcome = errands.Outcome(error=str(error))
            facts: dict[str, Any] = {
                **({"url": outcome.url, "title": outcome.title} if outcome.url else {}),
                **({"notes": some(outcome.notes, _MOST_NOTES)} if outcome.notes else {}),
                **event_facts(self._browser.news()),
                "actions_left": self._actions.left,
            }
        return Answer(error=outcome.error, facts=facts, text=outcome.tree, images=[outcome.png] if outcome.png else [])

    async def _send(self, action: errands.Action) -> errands.Outcome:
        if isinstance(action, errands.Open):
            self._browser.require_reachable(action.url)
        elif not self._browser.started:
            raise ProofkitError(errands.NO_PAGE)
        return await self._browser.send(action)

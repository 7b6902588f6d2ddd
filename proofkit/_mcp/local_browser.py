"""The local_browser tools."""

from typing import Any

import anyio

from proofkit._errors import ProofkitError
from proofkit._mcp import arguments
from proofkit._mcp.answer import Answer, event_facts, some
from proofkit._mcp.browser import actions
from proofkit._mcp.browser.remote import RemoteBrowser
from proofkit._mcp.progress import CallProgress
from proofkit._mcp.session import Allowance, McpSession

ACTIONS = 300
_MOST_NOTES = 20


class LocalBrowser:
    def __init__(self, session: McpSession) -> None:
        self._actions = Allowance("browser actions", ACTIONS)
        self._browser = RemoteBrowser(session, "tab")
        self._in_turn = anyio.Lock()

    async def open(self, given: arguments.LocalBrowserOpen, progress: CallProgress) -> Answer:
        return await self._act(actions.Open(given.url, given.viewport), progress)

    async def click(self, given: arguments.LocalBrowserClick, progress: CallProgress) -> Answer:
        return await self._act(actions.ClickElement(given.target), progress)

    async def fill(self, given: arguments.LocalBrowserFill, progress: CallProgress) -> Answer:
        return await self._act(actions.Fill(given.target, given.value), progress)

    async def press(self, given: arguments.LocalBrowserPress, progress: CallProgress) -> Answer:
        return await self._act(actions.Press(given.key), progress)

    async def snapshot(self, _: arguments.LocalBrowserSnapshot, progress: CallProgress) -> Answer:
        return await self._act(actions.Snapshot(), progress)

    async def shoot(self, _: arguments.LocalBrowserScreenshot, progress: CallProgress) -> Answer:
        return await self._act(actions.Screenshot(), progress)

    async def close(self) -> None:
        await self._browser.close()

    async def _act(self, action: actions.Action, progress: CallProgress) -> Answer:
        async with progress.turn(self._in_turn, "action"):
            self._actions.spend()
            try:
                outcome = await self._send(action)
            except ProofkitError as error:
                outcome = actions.ActionResult(error=str(error))
            facts: dict[str, Any] = {
                **({"url": outcome.url, "title": outcome.title} if outcome.url else {}),
                **({"notes": some(outcome.notes, _MOST_NOTES)} if outcome.notes else {}),
                **event_facts(self._browser.news()),
                "actions_left": self._actions.left,
            }
        return Answer(error=outcome.error, facts=facts, text=outcome.tree, images=[outcome.png] if outcome.png else [])

    async def _send(self, action: actions.Action) -> actions.ActionResult:
        if isinstance(action, actions.Open):
            self._browser.require_reachable(action.url)
        elif not self._browser.started:
            raise ProofkitError(actions.NO_PAGE)
        return await self._browser.send(action)

"""Making secrets of the cookies that sign a page in, whether or not the scenario ever asks for them."""

import asyncio
import re
from contextlib import suppress

from proofkit._browser.devtools import DevTools, DevToolsError
from proofkit._browser.signed_in import register
from proofkit._evidence.journal import Journal
from proofkit._secrets.names import MIN_SECRET_LENGTH, is_credential_name

_REST = 0.25  # seconds between looks
_SESSION = re.compile(r"(?i)sess|(?<![a-z])sid(?![a-z])")


class SessionCookies:
    """Lives on the cell's loop. Other cookies are left alone: redacting a theme or a user name would hide evidence."""

    def __init__(self, devtools: DevTools, journal: Journal) -> None:
        self._devtools, self._journal = devtools, journal
        self._contexts: list[str] = []
        self._seen: set[str] = set()
        self._answered = asyncio.Event()
        self._watching: asyncio.Task[None] | None = None

    async def watch(self, target: str) -> None:
        """Take in the context of this page."""
        page = await self._devtools.send(None, "Target.getTargetInfo", {"targetId": target})
        self._contexts.append(page["targetInfo"]["browserContextId"])
        self._watching = self._watching or asyncio.create_task(self._keep_looking())

    def answered(self) -> None:
        """A response may have set one. They are not left to the end, which a timeout or a sign-out would forestall."""
        self._answered.set()

    async def close(self) -> None:
        if self._watching:
            self._watching.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._look(), 5)

    async def _keep_looking(self) -> None:
        while await self._answered.wait():
            self._answered.clear()
            await self._look()
            await asyncio.sleep(_REST)

    async def _look(self) -> None:
        for context in list(self._contexts):
            try:
                jar = await self._devtools.send(None, "Storage.getCookies", {"browserContextId": context})
            except DevToolsError:  # it was closed
                self._contexts.remove(context)
                continue
            for cookie in jar["cookies"]:
                name, value = cookie["name"], cookie["value"]
                signs_in = cookie["httpOnly"] or is_credential_name(name) or _SESSION.search(name)
                if signs_in and len(value.strip()) >= MIN_SECRET_LENGTH and value not in self._seen:
                    self._seen.add(value)
                    register(self._journal, name or "cookie", value)

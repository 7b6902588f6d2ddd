"""What signs a page in becomes a secret: typed passwords, session cookies, and stored values that are read."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from playwright.sync_api import Page

from proofkit._browser.devtools import DevTools, DevToolsError
from proofkit._browser.tab import PageFrame
from proofkit._errors import ProofkitError
from proofkit._evidence.journal import Journal
from proofkit._scenario import require
from proofkit._secrets import MIN_SECRET_LENGTH, is_credential_name, secrets_in

_REST = 0.25  # seconds between looks
_SESSION = re.compile(r"(?i)sess|(?<![a-z])sid(?![a-z])")


def cookies(page: Page) -> dict[str, str]:
    """By name. Of two with one name, the one that the page's own URL is sent."""
    own = page.context.cookies(page.url) if page.url.startswith("http") else []
    longest_path_last = sorted(own, key=lambda cookie: len(cookie["path"]))
    return {cookie["name"]: cookie["value"] for cookie in [*page.context.cookies(), *longest_path_last]}


def take(journal: Journal, kind: str, name: str, values: Mapping[str, str]) -> str:
    if name not in values:
        hint = require.near_matches(name, values) or f" It has {', '.join(sorted(values)[:20]) or 'none'}."
        raise ProofkitError(f"The page has no {kind} named {name!r}.{hint} If signing in sets it, wait for that first.")
    register(journal, name, values[name])
    return values[name]


def register(journal: Journal, name: str, value: str) -> None:
    journal.add_secret(name, value)
    for part in {*_parts(unquote(value))} - {value}:
        if len(part) >= MIN_SECRET_LENGTH:
            journal.add_secret(name, part)


def _parts(value: str) -> Iterator[str]:
    """What an app would make of the value, and may then show alone."""
    yield value.strip('"')
    with suppress(ValueError, RecursionError):
        yield from (secret.value for secret in secrets_in(json.loads(value)))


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
        page = await self._devtools.browser.send("Target.getTargetInfo", targetId=target)
        self._contexts.append(page["targetInfo"]["browserContextId"])
        self._watching = self._watching or asyncio.create_task(self._keep_looking())

    def answered(self) -> None:
        """A response may have set one. They are not left to the end, which a timeout or a sign-out would forestall."""
        self._answered.set()

    async def close(self) -> None:
        if self._watching:
            self._watching.cancel()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.look(), 5)

    async def _keep_looking(self) -> None:
        while await self._answered.wait():
            self._answered.clear()
            await self.look()
            await asyncio.sleep(_REST)

    async def look(self) -> None:
        for context in list(self._contexts):
            try:
                jar = await self._devtools.browser.send("Storage.getCookies", browserContextId=context)
            except DevToolsError:  # it was closed
                self._contexts.remove(context)
                continue
            for cookie in jar["cookies"]:
                name, value = cookie["name"], cookie["value"]
                signs_in = cookie["httpOnly"] or is_credential_name(name) or _SESSION.search(name)
                if signs_in and len(value.strip()) >= MIN_SECRET_LENGTH and value not in self._seen:
                    self._seen.add(value)
                    register(self._journal, name or "cookie", value)


def note_password(journal: Journal, _: PageFrame, kind: str, typed: Any) -> None:
    """Hears in_page/passwords.js. A password that is typed key by key is a secret at each length."""
    if kind == "password" and (typed["isWhole"] or len(typed["text"].strip()) >= MIN_SECRET_LENGTH):
        journal.add_secret(typed["name"], typed["text"])

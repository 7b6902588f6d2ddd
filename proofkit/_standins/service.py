"""A stand-in: it gives recorded answers, and withholds every other."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from aiohttp import web

from proofkit._evidence.events import Exchange
from proofkit._evidence.journal import Journal
from proofkit._standins import har, matching
from proofkit._standins.entry import HarEntry
from proofkit._standins.lookup import Lookup, Withheld
from proofkit._standins.matching import Asked
from proofkit._standins.secrets import secrets

WITHHELD = 501

# These described the recorded connection, and the body as it was before the browser decoded it.
_STALE = {"alt-svc", "connection", "content-encoding", "content-length", "keep-alive", "trailer", "transfer-encoding"}
_WITH_URLS = {"content-location", "link", "location"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class RecordedService:
    def __init__(self, name: str, file: Path, host: str | None, journal: Journal) -> None:
        self._name = name
        self._journal = journal
        recordings = har.read(file)
        for secret in dict.fromkeys(secret for recording in recordings for secret in secrets(recording)):
            journal.add_secret(secret.name, secret.value)
        chosen = har.of_host(file, recordings, host)
        self._hosts = {each.host for each in chosen}
        self._lookup = Lookup(chosen)

    async def answer(self, request: web.Request) -> web.Response:
        path, _, query = request.raw_path.partition("?")
        sent = {name.lower(): value for name, value in request.headers.items()}
        asked = Asked(matching.route(request.method, path), matching.query(query), sent, await request.content.read())
        try:
            recording = self._lookup.take(asked)
        except Withheld as withheld:
            if asked.writes:
                self._lookup.lose_track(asked)
            self._record("withheld", request, WITHHELD, str(withheld))
            told = {"error": f"Withheld by the stand-in {self._name!r}: {withheld}.", "reason": withheld.reason}
            return web.json_response(told, status=WITHHELD, headers={"X-Proofkit-Withheld": withheld.reason})
        self._record("served", request, recording.status)
        headers = list(self._headers(recording, f"http://{request.host}"))
        return web.Response(status=recording.status, body=recording.body, headers=headers)

    def _headers(self, recording: HarEntry, origin: str) -> Iterator[tuple[str, str]]:
        stale = _STALE - {"content-encoding"} if recording.encoding else _STALE
        if recording.asked.route[0] == "HEAD":  # its length is that of the body which it leaves out
            stale = _STALE - {"content-encoding", "content-length"}
        for name, joined in recording.headers:
            if name.lower() in stale or not _HEADER_NAME.fullmatch(name):
                continue
            for value in re.split(r"\r?\n", joined):  # Firefox joins repeated headers
                value = re.sub(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", " ", value)
                yield name, self._led_back(value, origin) if name.lower() in _WITH_URLS else value

    def _led_back(self, value: str, origin: str) -> str:
        """A redirect or a next page must not take the app to the real service."""
        absolute = r"(^|<)(?:https?:)?//([^/?#>\s]+)"
        return re.sub(absolute, lambda url: url[1] + origin if url[2].lower() in self._hosts else url[0], value)

    def _record(
        self, kind: Literal["served", "withheld"], request: web.Request, status: int, error: str | None = None
    ) -> None:
        asked = {"to": self._name, "method": request.method, "path": request.raw_path}
        self._journal.add(Exchange(kind=kind, **asked, at=self._journal.now(), status=status, error=error))

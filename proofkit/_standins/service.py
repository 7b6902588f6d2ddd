"""A stand-in's HTTP service: it gives recorded and inferred answers, and withholds every other."""

import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from aiohttp import web

from proofkit._errors import UsageError
from proofkit._evidence.events import Breakage, Exchange
from proofkit._evidence.journal import Journal
from proofkit._standins import cookies, har, matching
from proofkit._standins.entry import HarEntry
from proofkit._standins.learning.learned import Learned
from proofkit._standins.learning.replies import InferredReply
from proofkit._standins.lookup import Lookup, Withheld
from proofkit._standins.matching import Asked
from proofkit._standins.secrets import secrets
from proofkit._standins.standins import Received
from proofkit._words import listed

WITHHELD = 501

# These described the recorded connection, and the body as it was before the browser decoded it.
_STALE = {"alt-svc", "connection", "content-encoding", "content-length", "keep-alive", "trailer", "transfer-encoding"}
_WITH_URLS = {"content-location", "link", "location"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class RecordedService:
    def __init__(self, name: str, file: Path, journal: Journal, *, host: str | None, learn: bool) -> None:
        self.received: list[Received] = []
        self._name = name
        self._journal = journal
        recordings = har.read(file)
        journal.add_secrets(dict.fromkeys(secret for recording in recordings for secret in secrets(recording)))
        chosen = har.of_host(file, recordings, host)
        self._hosts = {each.host for each in chosen}
        self._source = Learned(chosen) if learn else Lookup(chosen)

    async def answer(self, request: web.Request) -> web.Response:
        path, _, query = request.raw_path.partition("?")
        sent = {name.lower(): value for name, value in request.headers.items()}
        asked = Asked(matching.route(request.method, path), matching.query(query), sent, await request.content.read())
        try:
            answer = self._source.answer(asked)
        except Withheld as withheld:
            if asked.writes and not withheld.refused:
                self._source.lose_track(asked)
            self._record(request, asked, WITHHELD, "withheld", str(withheld))
            body = {"error": f"Withheld by the stand-in {self._name!r}: {withheld}.", "reason": withheld.reason}
            return web.json_response(body, status=WITHHELD, headers={"X-Proofkit-Withheld": withheld.reason})
        except Exception as error:  # it must not pass for the service's own 500
            self._journal.add(Breakage(cause="machinery", message=f"The stand-in {self._name!r} broke down: {error!r}"))
            return web.Response(status=500)
        self._record(request, asked, answer.status, "recorded" if isinstance(answer, HarEntry) else "inferred")
        kept = {"content-encoding"} if isinstance(answer, HarEntry) and answer.encoding else set()
        if request.method == "HEAD":  # these describe the body that it leaves out
            kept = {"content-encoding", "content-length"}
        headers = list(self._headers(answer, _STALE - kept, f"http://{request.host}"))
        return web.Response(status=answer.status, body=answer.body, headers=headers)

    async def objects(self, path: str) -> list[dict[str, Any]]:
        if not isinstance(self._source, Learned):
            raise UsageError(f"The stand-in {self._name!r} keeps no objects. Start it with learn=True.")
        try:
            objects = self._source.objects(path)
        except Withheld as withheld:
            raise UsageError(
                f"The stand-in {self._name!r} no longer knows what {path} holds ({withheld}). Record such a write."
            ) from None
        if objects is None:
            known = listed(self._source.collections()) or "none"
            raise UsageError(f"The stand-in {self._name!r} learned no collection at {path}. It learned {known}.")
        return copy.deepcopy(objects)

    def _headers(self, answer: HarEntry | InferredReply, stale: set[str], origin: str) -> Iterator[tuple[str, str]]:
        began = answer.began if isinstance(answer, HarEntry) else 0
        for name, joined in answer.headers:
            if name.lower() in stale or not _HEADER_NAME.fullmatch(name):
                continue
            for value in re.split(r"\r?\n", joined):  # Firefox joins repeated headers
                value = re.sub(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", " ", value)
                if name.lower() == "set-cookie":
                    yield from ((name, each) for each in cookies.usable(value, began))
                else:
                    yield name, self._led_back(value, origin) if name.lower() in _WITH_URLS else value

    def _led_back(self, value: str, origin: str) -> str:
        """A redirect or a next page must not take the app to the real service."""
        absolute = r"(^|<)(?:https?:)?//([^/?#>\s]+)"
        return re.sub(absolute, lambda url: url[1] + origin if url[2].lower() in self._hosts else url[0], value)

    def _record(
        self,
        request: web.Request,
        asked: Asked,
        status: int,
        answer: Literal["recorded", "inferred", "withheld"],
        error: str | None = None,
    ) -> None:
        query, body = dict(request.query), asked.content or b""
        self.received.append(Received(request.method, request.path, query, asked.headers, body, status, answer))
        self._journal.add(
            Exchange(
                kind="withheld" if answer == "withheld" else "served",
                to=self._name,
                method=request.method,
                path=request.raw_path,
                at=self._journal.now(),
                status=status,
                error=error,
                inferred=answer == "inferred",
            )
        )

"""A page's functions and their sources. This passes Chromium's paused requests to ../hooks/node/page/server.cjs."""

import asyncio
import base64
import importlib.resources
import itertools
import json
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias
from urllib.parse import urlsplit

from proofkit._errors import MachineryError
from proofkit._evidence.events import Frame
from proofkit._faults.node import parser
from proofkit._faults.runtime import LAUNCH_VARIABLE
from proofkit._loopback import is_loopback
from proofkit._processes.loop import Loop

_Fields: TypeAlias = dict[str, Any]
_Send: TypeAlias = Callable[[str, _Fields], Awaitable[_Fields | None]]

_LONGEST_ANSWER = 1 << 30
_BODY_HEADERS = ("content-encoding", "content-length", "transfer-encoding")
_FETCHED_SCRIPTS = ("*.js", "*.js\\?*", "*.mjs*", "*.jsx*", "*.ts", "*.ts\\?*", "*.tsx*")


class PageHook:
    """An interceptor for the cell's browser. All of its pages and workers are one launch."""

    hidden = "/__proofkit__/call"

    def __init__(self, folder: Path, config: Mapping[str, Any], loop: Loop) -> None:
        self._folder = folder
        self._config = config
        self._loop = loop
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[str | None]] = {}
        self.init_script = ""
        self.patterns: list[_Fields] = [
            {"urlPattern": f"*{self.hidden}"},
            # A worker's script is "Other", and one that a service worker fetches for its page is "XHR".
            *({"resourceType": kind, "requestStage": "Response"} for kind in ("Script", "Other", "Document")),
            *({"resourceType": "XHR", "urlPattern": url, "requestStage": "Response"} for url in _FETCHED_SCRIPTS),
        ]

    @classmethod
    def needed(cls, folder: Path, config: Mapping[str, Any], loop: Loop, *, for_frames: bool) -> Self | None:
        """None unless the Node hook's `config` aims at a file, or `frames` is wanted."""
        in_files = {kind: [each for each in config[kind] if each["file"]] for kind in ("faults", "taps")}
        return cls(folder, {**config, **in_files}, loop) if for_frames or any(in_files.values()) else None

    def __enter__(self) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        (self._folder / "node.json").write_text(json.dumps(self._config))
        self._loop.call(self._start())
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call(self._stop())

    async def paused(self, event: _Fields, send: _Send) -> None:
        about = {"requestId": event["requestId"]}
        request, headers = event["request"], event.get("responseHeaders", [])
        text = None
        if request["url"].endswith(self.hidden):
            message = b"".join(base64.b64decode(each["bytes"]) for each in request.get("postDataEntries", ()))
            text = await self._ask(text=message.decode()) if message else "{}"
            headers = [{"name": "Access-Control-Allow-Origin", "value": "*"}]
        elif _may_need_patch(event) and (body := await send("Fetch.getResponseBody", about)):
            data = base64.b64decode(body["body"]) if body["base64Encoded"] else body["body"].encode()
            # With its headers, the server may ask for the script's source map.
            own = request["headers"] if is_loopback(urlsplit(request["url"]).hostname or "") else None
            is_document = event["resourceType"] == "Document"
            text = await self._ask(
                url=request["url"], text=data.decode(errors="replace"), headers=own, isDocument=is_document
            )
        if text is None:
            await send("Fetch.continueRequest", about)
        else:
            kept = [header for header in headers if header["name"].lower() not in _BODY_HEADERS]
            answer = {"responseCode": 200, "responseHeaders": kept, "body": base64.b64encode(text.encode()).decode()}
            await send("Fetch.fulfillRequest", about | answer)

    async def frames(self, stacks: Sequence[Sequence[_Fields]]) -> tuple[Frame, ...]:
        """The lines of the app's source behind DevTools' call frames."""
        described = json.loads(await self._ask(stacks=stacks) or "[]") if stacks else []
        return tuple(Frame(*each) for each in described)

    async def _start(self) -> None:
        self._server = await asyncio.create_subprocess_exec(
            _node(),
            parser.HOOK / "page" / "server.cjs",
            self.hidden,
            env={**parser.own_environment(), LAUNCH_VARIABLE: str(self._folder)},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_LONGEST_ANSWER,
        )
        first = self._answers[0] = asyncio.get_running_loop().create_future()
        self._reader = asyncio.create_task(self._read())
        self.init_script = await first or ""
        if not self.init_script:
            raise MachineryError("The hook for pages did not start. It needs Node 20 or later on PATH.")

    async def _stop(self) -> None:
        assert self._server.stdin
        self._server.stdin.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._server.wait(), 5)
        with suppress(ProcessLookupError):
            self._server.kill()
        await self._server.wait()

    async def _ask(self, **request: object) -> str | None:
        assert self._server.stdin
        if self._reader.done():
            return None
        number = next(self._numbers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._server.stdin.write(json.dumps({"id": number, **request}).encode() + b"\n")
        return await self._answers[number]

    async def _read(self) -> None:
        assert self._server.stdout
        async for line in self._server.stdout:
            said = json.loads(line)
            if not (answer := self._answers.pop(said["id"])).done():
                answer.set_result(said["text"])
        for answer in self._answers.values():
            if not answer.done():
                answer.set_result(None)


def _node() -> str:
    """An app with a page need not have Node, but Playwright brings one."""
    return shutil.which("node") or str(importlib.resources.files("playwright") / "driver" / "node")


def _may_need_patch(event: _Fields) -> bool:
    headers = {each["name"].lower(): each["value"] for each in event.get("responseHeaders", ())}
    kind = headers.get("content-type", "")
    if event.get("responseStatusCode") != 200:
        return False
    if event["resourceType"] == "Document":
        # Waiting for the end of a document that is still being written would keep the page from showing its start.
        return "html" in kind and not headers.keys().isdisjoint(("content-length", "etag", "last-modified"))
    return event["resourceType"] == "Script" or "javascript" in kind

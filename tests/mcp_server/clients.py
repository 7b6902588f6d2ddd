"""The official Python client, made blocking, and the servers that it talks to."""

import base64
import contextlib
import io
import json
import os
import subprocess
from pathlib import Path

import httpx2
import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from PIL import Image

from proofkit._mcp.options import ServerOptions
from proofkit._mcp.session import McpSession
from proofkit._mcp.tools import Tools
from proofkit._processes.scratch import owned_scratch
from tests.processes.watch import PATIENCE, kill_what_is_left
from tests.support.cli import PROOFKIT

RESOLVER = {"PYTHONPATH": str(Path(__file__).parent / "resolver")}
BASE_SHA, HEAD_SHA = "1a" * 20, "2b" * 20


class Reply:
    def __init__(self, result):
        self.failed = bool(result.is_error)
        self.texts = [block.text for block in result.content if block.type == "text"]
        self.text = "\n".join(self.texts)
        self.pngs = [base64.b64decode(block.data) for block in result.content if block.type == "image"]
        self.images = [Image.open(io.BytesIO(png)).convert("RGB") for png in self.pngs]

    def __getitem__(self, fact):
        return json.loads(self.texts[0].rpartition("\n")[2])[fact]


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def begin(self, tool, progress=None, **arguments):
        """A future, which cancels the call if it is cancelled. `progress` is a list that gets the reports."""

        async def heard(*report):
            progress.append(report)

        async def call():
            return Reply(
                await self.client.call_tool(tool, arguments, progress_callback=None if progress is None else heard)
            )

        return self.portal.start_task_soon(call)

    def call(self, tool, **arguments):
        reply = self.begin(tool, **arguments).result()
        assert not reply.failed, reply.text
        return reply

    def fail(self, tool, **arguments):
        reply = self.begin(tool, **arguments).result()
        assert reply.failed, reply.text
        assert "Traceback" not in reply.text, reply.text
        return reply

    def open(self, url, **arguments):
        return self.call("local_browser_open", url=url, **arguments)

    def tree(self):
        return self.call("local_browser_snapshot").texts[1]


def capturing(url, role="before", **more):
    sha = BASE_SHA if role == "before" else HEAD_SHA
    return {"tool": "capture_visual_evidence", "url": url, "source_commit_sha": sha, "evidence_role": role, **more}


@contextlib.contextmanager
def connected(server, **options):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield Agent(portal, client)


@contextlib.contextmanager
def in_process(repo, bearer=None, **options):
    """All of the server but its transport, without the cost of importing the SDK again."""
    with owned_scratch() as scratch:
        tools = Tools(session := McpSession(ServerOptions(repo=repo, **options), scratch, bearer=bearer))
        with connected(tools.server) as agent:
            agent.session = session
            yield agent
            agent.portal.call(tools.close)


def over_stdio(cwd, *options, env=None):
    arguments = [*PROOFKIT[1:], "mcp", *map(str, options)]
    environment = {**os.environ, **RESOLVER, **(env or {})}
    return connected(StdioServerParameters(command=PROOFKIT[0], args=arguments, cwd=cwd, env=environment))


class Process(subprocess.Popen):
    """`proofkit mcp`, with pipes to it."""

    def __init__(self, cwd, *options, env=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = {**os.environ, **RESOLVER, **(env or {})}
        super().__init__([*PROOFKIT, "mcp", *map(str, options)], cwd=cwd, env=environment, text=True, **pipes)
        self._itself = psutil.Process(self.pid)
        if "--http" in options:
            self.announcement = self.stdout.readline()
            assert self.announcement, self.stderr.read()
            self.url, self.bearer = (json.loads(self.announcement)[name] for name in ("url", "bearer"))
            self.port = httpx2.URL(self.url).port

    def __exit__(self, *details):
        self.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(PATIENCE)
        kill_what_is_left([self._itself])
        super().__exit__(*details)

    def descendants(self):
        return self._itself.children(recursive=True)

    def connect(self, **options):
        web = httpx2.AsyncClient(headers={"Authorization": f"Bearer {self.bearer}"}, timeout=None, trust_env=False)
        return connected(streamable_http_client(self.url, http_client=web, keep_open_on_network_error=True), **options)


def browsers(processes):
    """The main process of each Chromium among these, and any script that it was started through."""

    def is_main(process):
        with contextlib.suppress(psutil.Error):
            command = " ".join(process.cmdline())
            return "--remote-debugging-pipe" in command and "--type=" not in command

    return list(filter(is_main, processes))

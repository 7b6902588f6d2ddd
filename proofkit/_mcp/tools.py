"""The tools, as a server of the MCP SDK."""

import inspect
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from attrs import frozen
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from proofkit._errors import ProofkitError
from proofkit._mcp import arguments
from proofkit._mcp.answer import Answer
from proofkit._mcp.captures import CaptureTool
from proofkit._mcp.local_browser import LocalBrowser
from proofkit._mcp.progress import CallProgress
from proofkit._mcp.proofs import Proofs
from proofkit._mcp.session import McpSession
from proofkit._scenario import require
from proofkit._secrets import Redactor
from proofkit._version import __version__

_INSTRUCTIONS = """\
proofkit makes evidence for a pull request. Its browser runs outside your sandbox and reaches only this machine's \
loopback addresses, so start the app first. Explore with the local_browser tools; then call capture_visual_evidence \
before and after your change. Stills carry no verdict. `proofkit publish FOLDER` posts an evidence folder."""
_ON_RUNS = """ \
To prove failure handling, choose a function with list_fault_targets, write a scenario and call run_proof. To find \
what a change breaks under failure, call run_sweep, on the project's tests or on a scenario with no faults."""
_NO_RUNS = " Proofs cannot be run here unless the operator starts the server with --allow-run."


@frozen
class _Tool:
    arguments: type[arguments.Arguments]
    perform: Callable[[Any, CallProgress], Awaitable[Answer]]
    read_only: bool = False
    runs_code: bool = False

    def listing(self, name: str) -> types.Tool:
        schema = self.arguments.model_json_schema()
        del schema["title"], schema["description"]
        return types.Tool(
            name=name,
            description=inspect.getdoc(self.arguments),
            input_schema=schema | {"properties": {key: _plain(each) for key, each in schema["properties"].items()}},
            annotations=types.ToolAnnotations(read_only_hint=self.read_only, open_world_hint=self.runs_code),
        )


class Tools:
    def __init__(self, session: McpSession) -> None:
        self._session = session
        self._redactor = Redactor(session.secrets)
        self._captures, self._browser, proofs = CaptureTool(session), LocalBrowser(session), Proofs(session)
        self._all = {
            "capture_visual_evidence": _Tool(arguments.CaptureVisualEvidence, self._captures.take),
            "local_browser_open": _Tool(arguments.LocalBrowserOpen, self._browser.open),
            "local_browser_click": _Tool(arguments.LocalBrowserClick, self._browser.click),
            "local_browser_fill": _Tool(arguments.LocalBrowserFill, self._browser.fill),
            "local_browser_press": _Tool(arguments.LocalBrowserPress, self._browser.press),
            "local_browser_snapshot": _Tool(arguments.LocalBrowserSnapshot, self._browser.snapshot, read_only=True),
            "local_browser_screenshot": _Tool(arguments.LocalBrowserScreenshot, self._browser.shoot, read_only=True),
            "list_fault_targets": _Tool(arguments.ListFaultTargets, proofs.targets, read_only=True, runs_code=True),
            "run_proof": _Tool(arguments.RunProof, proofs.run, runs_code=True),
            "run_sweep": _Tool(arguments.RunSweep, proofs.sweep, runs_code=True),
        }
        self._offered = {
            name: tool for name, tool in self._all.items() if session.options.allow_run or not tool.runs_code
        }
        self.server: Server[Any] = Server(
            "proofkit",
            version=__version__,
            instructions=_INSTRUCTIONS + (_ON_RUNS if session.options.allow_run else _NO_RUNS),
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def close(self) -> None:
        await self._captures.close()
        await self._browser.close()

    async def _list(self, *_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing(name) for name, tool in self._offered.items()])

    async def _call(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name not in self._all:
            hint = require.near_matches(call.name, self._offered)
            raise MCPError(types.INVALID_PARAMS, f"There is no tool {call.name!r}.{hint}")
        progress = CallProgress(context.session.report_progress)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(progress.keep_alive)
            answer = await self._answer(call.name, call.arguments or {}, progress)
            tasks.cancel_scope.cancel()
        return await anyio.to_thread.run_sync(answer.result, self._redactor)

    async def _answer(self, name: str, given: dict[str, Any], progress: CallProgress) -> Answer:
        if not (tool := self._offered.get(name)):
            return Answer(error=f"{name} is switched off, since a scenario is code.{_NO_RUNS}")
        try:
            with self._session.call():
                return await tool.perform(tool.arguments.read(given), progress)
        except ProofkitError as error:
            return Answer(error=str(error))
        except OSError as error:
            return Answer(error=f"proofkit could not use {error.filename or 'its files'}: {error.strerror or error}.")
        except Exception:
            return Answer(error=f"proofkit itself has a bug. Psession report it with this:\n{traceback.format_exc()}")


def _plain(schema: dict[str, Any]) -> dict[str, Any]:
    """An optional argument's schema without its union with null, which some models' APIs refuse."""
    chosen = schema.get("anyOf", [{}])[0]
    return {
        key: value for key, value in (chosen | schema).items() if key not in ("title", "anyOf") and value is not None
    }

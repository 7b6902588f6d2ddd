"""A replay agent, as a scenario sees it."""

import copy
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from proofkit._agents.acp.sessions import Sessions
from proofkit._agents.script import Script
from proofkit._errors import UsageError
from proofkit._processes import wait
from proofkit._processes.loop import Loop
from proofkit._scenario import require
from proofkit._scenario.marks import looks_at_app, marked
from proofkit._scenario.turns import CallTool


@looks_at_app
class Agent:
    """One script, played to the app over ACP (`path`) or a model API (`url`). `run.agent` makes it."""

    def __init__(
        self,
        script: Script,
        sessions: Sessions,
        path: Path,
        serve_models: Callable[[], str],
        loop: Loop,
        sleep: Callable[[float], object],
    ) -> None:
        self._script = script
        self._sessions = sessions
        self._path = path
        self._serve_models = serve_models
        self._loop = loop
        self._sleep = sleep

    def __repr__(self) -> str:
        return f"<Agent {self._script.name!r}>"

    @property
    def path(self) -> str:
        """An executable that speaks ACP on its standard streams."""
        return str(self._path)

    @cached_property
    def url(self) -> str:
        """The root of the OpenAI and Anthropic APIs, without /v1."""
        return self._serve_models()

    @property
    def prompts(self) -> list[str]:
        """The prompts so far, in order."""
        return list(self._script.prompts)

    @property
    def tool_results(self) -> list[dict[str, Any]]:
        """The results of its tool calls so far, as MCP result objects."""
        return copy.deepcopy(list(self._script.tool_results))

    def wait_at(self, gate: str, *, timeout: float = 30) -> bool:
        """Wait until a turn has come to the gate, and return whether one did."""
        self._require_gate(gate)
        return wait.until(lambda: gate in self._script.reached, require.seconds("timeout", timeout), sleep=self._sleep)

    @marked("action")
    def release(self, gate: str) -> None:
        """Open the gate for good, whether or not a turn has come to it yet."""
        self._require_gate(gate)
        self._loop.asyncio.call_soon_threadsafe(self._script.gates[gate].set)

    @marked("action")
    def recover(self) -> None:
        """Let a request that met a `Fail` or a `Crash` play the next turn when it comes again."""
        self._script.failing.clear()

    @marked("action")
    def call_tool(
        self, name: str, arguments: dict[str, Any] | None = None, *, server: str | None = None, timeout: float = 30
    ) -> dict[str, Any]:
        """Call a tool of the latest session's MCP servers, with the credential that the app handed over."""
        call = CallTool(name, {} if arguments is None else arguments, server=server)
        require.seconds("timeout", timeout, zero=False)
        if (session := self._sessions.latest) is None:
            raise UsageError(
                f"Agent {self._script.name!r} has no MCP credential yet, since the app has opened no ACP session. "
                "Wait for one first: run.until(lambda: agent.prompts, timeout=30)."
            )
        return copy.deepcopy(self._loop.call(session.toolbox.call(call, timeout), timeout + 30))

    def _require_gate(self, gate: str) -> None:
        gates = self._script.gates
        if require.text("a gate's name", gate) not in gates:
            advice = require.near_matches(gate, gates) or f" Its gates: {', '.join(gates) or 'none'}."
            raise UsageError(f"Agent {self._script.name!r} has no gate {gate!r}.{advice}")

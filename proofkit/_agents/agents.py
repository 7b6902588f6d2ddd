"""A cell's replay agents."""

import itertools
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Self

from proofkit._agents.acp.connection import Connection
from proofkit._agents.acp.executable import Executable
from proofkit._agents.acp.sessions import Sessions
from proofkit._agents.agent import Agent
from proofkit._agents.script import Script
from proofkit._errors import UsageError
from proofkit._evidence.journal import Journal
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario import require
from proofkit._scenario.turns import Turn


class Agents:
    """What needs aiohttp is imported on first use: a cell that only speaks ACP and MCP never pays for it."""

    def __init__(
        self, journal: Journal, loop: Loop, ports: Ports, *, sleep: Callable[[float], object] = time.sleep
    ) -> None:
        self._journal = journal
        self._loop = loop
        self._ports = ports
        self._sleep = sleep
        self._stack = ExitStack()
        self._names: set[str] = set()
        self._serials = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def agent(self, name: str, turns: Iterable[Turn]) -> Agent:
        turns = require.items("an agent's turns", turns)
        for turn in turns:
            if not isinstance(turn, Turn):
                require.refuse("each of an agent's turns", 'a Turn, such as Turn(Say("Done."))', turn)
        if require.name("the agent's name", name) in self._names:
            raise UsageError(f"This cell already has the agent {name!r}. Give each its own name.")
        self._names.add(name)
        script = Script(name, turns, self._journal, self._serials)
        sessions = Sessions(script)
        folder = self._journal.folder / "agents" / str(len(self._names))
        executable = Executable(folder, lambda process: Connection(script, sessions, process).serve())
        self._loop.call(executable.open())
        self._stack.callback(script.record_unused)
        self._stack.callback(lambda: self._loop.call(sessions.hang_up()))
        self._stack.callback(lambda: self._loop.call(executable.close()))
        return Agent(script, sessions, executable.path, lambda: self._serve_models(script), self._loop, self._sleep)

    def _serve_models(self, script: Script) -> str:
        from proofkit._agents.models.service import ModelService
        from proofkit._processes.serving import serving

        return self._stack.enter_context(serving(ModelService(script).answer, self._loop, self._ports.reserve())).url

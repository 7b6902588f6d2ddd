import itertools
from contextlib import ExitStack

import pytest

from proofkit._agents.agents import Agents
from proofkit._evidence.events import Breakage
from proofkit._processes.ports import Ports
from tests.agents.client import AcpClient
from tests.agents.hars import har_text


@pytest.fixture
def agents(journal, loop):
    with Ports(journal) as ports, Agents(journal, loop, ports) as running:
        yield running
    assert [each for each in journal.read(Breakage) if each.cause == "machinery"] == []


@pytest.fixture
def connect(agents):
    """Start a command as an app starts its agent."""
    with ExitStack() as stack:
        yield lambda *command, **options: stack.enter_context(AcpClient(command, **options))


@pytest.fixture
def standin(agents, tmp_path):
    """Serve these entries, or a file of these bytes."""
    numbers = itertools.count(1)

    def serve(*entries, content=None, **options):
        (tmp_path / "api.har").write_bytes(har_text(*entries).encode() if content is None else content)
        return agents.standin(f"api{next(numbers)}", tmp_path / "api.har", **options)

    return serve

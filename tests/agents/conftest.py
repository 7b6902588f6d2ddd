from contextlib import ExitStack

import pytest

from proofkit._agents.agents import Agents
from proofkit._evidence.events import Breakage
from proofkit._processes.ports import Ports
from tests.agents.client import AcpClient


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

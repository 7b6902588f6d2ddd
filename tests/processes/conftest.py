import contextlib

import pytest

from proofkit._evidence.journal import Journal
from proofkit._processes.ports import Ports
from proofkit._servers.launch import Prepared
from proofkit._servers.programs import Programs
from tests.processes.watch import WEB


class NotingHooks:
    def __init__(self):
        self.prepared, self.readied = [], []

    def prepare(self, server, argv, env, cwd, faults=True):
        self.prepared.append(server)
        return Prepared({**env, "HOOKED": "yes" if faults else "watching"})

    def name_port(self, port, name):
        pass

    def hang_up(self, *_):
        return None

    is_omitted = excuses = is_stuck = staticmethod(bool)

    def deliver(self, send):
        return send()

    def paused(self, server):
        return contextlib.nullcontext()

    def ready(self, server, pids):
        self.readied.append((server, list(pids)))


class Cell:
    """What a worker sets up around Programs."""

    def __init__(self, folder):
        self.checkout, self.scratch = folder / "check out", folder / "scratch"
        self.checkout.mkdir()
        self.journal = Journal.begin(self.scratch / ".proofkit")
        self.hooks = NotingHooks()
        self._stack = contextlib.ExitStack()
        self.ports = self._stack.enter_context(Ports(self.journal))
        self.programs = self._stack.enter_context(
            Programs(self.journal, self.ports, self.hooks, checkout=self.checkout, scratch=self.scratch)
        )

    def web(self, *settings, name="web", **options):
        return self.programs.server(name, [*WEB, *settings], **options)

    def events(self, kind):
        return list(self.journal.read(kind))

    def close(self):
        self._stack.close()


@pytest.fixture
def cell(tmp_path):
    with contextlib.closing(Cell(tmp_path)) as opened:
        yield opened


@pytest.fixture(scope="module")
def shared_cell(tmp_path_factory):
    with contextlib.closing(Cell(tmp_path_factory.mktemp("shared"))) as opened:
        yield opened

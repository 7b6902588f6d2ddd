"""The parts behind a `Run`, and the order in which they start and stop."""

from __future__ import annotations

import contextlib
import itertools
import signal
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar

from proofkit._agents.agents import Agents
from proofkit._cell.filming import Filming
from proofkit._cell.job import Job
from proofkit._cell.observations import Observations
from proofkit._cell.stalls import StallMeter
from proofkit._cell.steps import StepTracker
from proofkit._cell.together import Together
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._faults.injector import Injector
from proofkit._processes.endpoint import Endpoint
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.fault import kills_the_app
from proofkit._scenario.marks import marked
from proofkit._scenario.proof import Proof
from proofkit._servers.programs import Programs
from proofkit._servers.server import Server
from proofkit._standins.standins import StandIns

if TYPE_CHECKING:
    from proofkit._browser.browser import Browser

E = TypeVar("E", bound=Endpoint)


class AlreadyBroken(Exception):
    """Ends a scenario that is waiting in a cell which has broken, such as by a server's death."""


class CellParts:
    """Everything is entered on `stack`. Servers stop before what they talk to, and the browser before the servers."""

    def __init__(self, stack: ExitStack, job: Job, proof: Proof, journal: Journal) -> None:
        self.job, self.journal, self.scratch = job, journal, journal.folder.parent
        self.control = bool(job.faults) and not job.defects
        self._stack = stack
        self.loop = stack.enter_context(Loop())
        self.ports = stack.enter_context(Ports(journal))
        self.injector = stack.enter_context(
            Injector(
                journal,
                self.loop,
                self.ports,
                faults=job.faults,
                declared=proof.faults,
                aim=job.aim,
                schedule=job.schedule,
                order=job.order,
                taps=proof.taps,
                located=job.located,
                defects=job.defects,
                checkout=job.checkout,
                scratch=self.scratch,
                repositories=job.repositories,
                scenario_files=job.exempt,
            )
        )
        self.agents = stack.enter_context(Agents(journal, self.loop, self.ports, sleep=self.sleep))
        self.standins = stack.enter_context(StandIns(journal, self.loop, self.ports))
        self.programs = stack.enter_context(
            Programs(journal, self.ports, self.injector, checkout=job.checkout, scratch=self.scratch)
        )
        stack.callback(self.injector.disarm)  # calls that come of stopping the servers are not the scenario's
        self.steps = StepTracker(
            journal, self.injector.totals, before_step=self._before_step, after_step=self._after_step
        )
        self.unstartable: list[str] = []  # the servers that did not come back after a kill
        self.observations = Observations(journal, self.injector, self.steps, control=self.control)
        self.together = Together(self)
        self.injector.deliver = self.together.deliver
        self.stalls = StallMeter(journal, self.programs.pids)
        self._was_killed = False
        self.filming = Filming(job.schedule.film, journal) if job.schedule and job.schedule.film else None
        self._step = ""
        self._browser: Browser | None = None
        self._endpoints: frozenset[int] = frozenset()

    @property
    def browser(self) -> Browser:
        if self.together.is_running and self._browser is None:
            raise UsageError("Open the pages with run.page() before run.together, and only use them in its actions.")
        if self._browser is None:
            from proofkit._browser.browser import Browser  # only a cell with a page pays for Playwright

            hook = self.injector.page_hook()
            self._browser = self._stack.enter_context(
                Browser(
                    self.journal,
                    self.loop,
                    executable=self.job.browser,
                    headed=self.job.headed,
                    interceptor=hook and self._stack.enter_context(hook),
                    faults=self.injector.page_faults(hook),
                    reachable=lambda: self.programs.ports_in_use() | self._endpoints,
                )
            )
        return self._browser

    def opened(self, name: str, endpoint: E) -> E:
        """Let pages reach a link or a stand-in, and faults name it."""
        self._endpoints |= {endpoint.port}
        self.injector.name_port(endpoint.port, name)
        return endpoint

    @marked("wait")
    def sleep(self, seconds: float) -> None:
        """Wait, while a scenario's own `page.on` and `page.route` handlers still get their turn."""
        if any(self.journal.read(Breakage)):
            raise AlreadyBroken
        (self._browser.pause if self._browser else time.sleep)(seconds)

    def look_at_pages(self, *, is_lasting: bool) -> None:
        if self._browser and self.injector.is_observed:
            self._browser.note_states(self._step, is_lasting=is_lasting, has_failed=any(self.injector.totals()))

    def _before_step(self, name: str) -> None:
        self.look_at_pages(is_lasting=name.partition(" ")[0] in ("goto", "reload", "close"))
        self._step = name
        if self.filming:
            self.filming.before_step(name)
        self.injector.begin_step(name)
        if (schedule := self.job.schedule) and schedule.omitted[:1] == (name,):
            self.start_again([server for server in self.programs.servers() if server.name == schedule.restarted])

    def _after_step(self) -> None:
        if self._browser and self.injector.is_observed:
            self._browser.settle()
        self.injector.end_step()
        if system := self.injector.system:
            with system.power_cut() as names:
                for server in (cut_off := [server for server in self.programs.servers() if server.name in names]):
                    server.kill()
            self.start_again(cut_off)
        kills = map(kills_the_app, self.job.faults)
        if (
            self.injector.is_observed
            and not self._was_killed
            and any(itertools.compress(self.injector.totals(), kills))
        ):
            self._was_killed = True
            self.start_again([server for server in self.programs.servers() if server.returncode == -signal.SIGKILL])

    def start_again(self, servers: Sequence[Server]) -> None:
        """As a process manager would."""
        for server in servers:
            server.kill()
            with contextlib.suppress(ProofkitError):
                server.start()
            self.unstartable += [server.name] * (not server.running)

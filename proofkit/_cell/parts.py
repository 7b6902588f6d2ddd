"""The parts behind a `Run`, and the order in which they start and stop."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, TypeVar

from proofkit._agents.agents import Agents
from proofkit._cell.job import Job
from proofkit._cell.observations import Observations
from proofkit._cell.stalls import StallMeter
from proofkit._cell.steps import StepTracker
from proofkit._evidence.events import Breakage
from proofkit._evidence.journal import Journal
from proofkit._faults.injector import Injector
from proofkit._processes.endpoint import Endpoint
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._scenario.proof import Proof
from proofkit._servers.programs import Programs
from proofkit._standins.standins import StandIns

if TYPE_CHECKING:
    from proofkit._browser.browser import Browser
    from proofkit._cell.run import Run
    from proofkit._cell.tests import Suites

E = TypeVar("E", bound=Endpoint)


class AlreadyBroken(Exception):
    """Ends a scenario that is waiting in a cell which has broken, such as by a server's death."""


class CellParts:
    """Everything is entered on `stack`. Servers stop before what they talk to, and the browser before the servers."""

    def __init__(self, stack: ExitStack, job: Job, proof: Proof, journal: Journal) -> None:
        self.job, self.journal, self.scratch = job, journal, journal.folder.parent
        self.control = bool(job.faults) and not job.defects
        self._stack = stack
        self._loop = stack.enter_context(Loop())
        self.ports = stack.enter_context(Ports(journal))
        self.injector = stack.enter_context(
            Injector(
                journal,
                self._loop,
                self.ports,
                faults=job.faults,
                declared=proof.faults,
                aim=job.aim,
                traced=job.observes and not job.defects,
                taps=proof.taps,
                located=job.located,
                defects=job.defects,
                checkout=job.checkout,
                scratch=self.scratch,
                repositories=job.repositories,
                scenario_files=job.exempt,
            )
        )
        self.agents = stack.enter_context(Agents(journal, self._loop, self.ports, sleep=self.sleep))
        self.standins = stack.enter_context(StandIns(journal, self._loop, self.ports))
        self.programs = stack.enter_context(
            Programs(journal, self.ports, self.injector, checkout=job.checkout, scratch=self.scratch)
        )
        stack.callback(self.injector.disarm)  # calls that come of stopping the servers are not the scenario's
        self.steps = StepTracker(journal, self.injector.totals)
        self.observations = Observations(journal, self.injector, self.steps, control=self.control)
        self.stalls = StallMeter(journal, self.programs.pids)
        self._browser: Browser | None = None
        self._endpoints: frozenset[int] = frozenset()

    @property
    def browser(self) -> Browser:
        if self._browser is None:
            from proofkit._browser.browser import Browser  # only a cell with a page pays for Playwright

            hook = self.injector.page_hook()
            self._browser = self._stack.enter_context(
                Browser(
                    self.journal,
                    self._loop,
                    executable=self.job.browser,
                    headed=self.job.headed,
                    interceptor=hook and self._stack.enter_context(hook),
                    reachable=lambda: self.programs.ports_in_use() | self._endpoints,
                )
            )
        return self._browser

    def scenario_of(self, proof: Proof) -> Callable[[Run], object]:
        if not self.job.observes:
            return proof.scenario
        from proofkit._cell.observing import note_observed  # it builds on this class

        return functools.partial(note_observed, self, proof)

    @functools.cached_property
    def suites(self) -> Suites:
        from proofkit._cell.tests import Suites

        return Suites(self)

    def opened(self, endpoint: E) -> E:
        """Let pages reach a link or a stand-in."""
        self._endpoints |= {endpoint.port}
        return endpoint

    def sleep(self, seconds: float) -> None:
        """Wait, while a scenario's own `page.on` and `page.route` handlers still get their turn."""
        if any(self.journal.read(Breakage)):
            raise AlreadyBroken
        (self._browser.pause if self._browser else time.sleep)(seconds)

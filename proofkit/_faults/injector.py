"""A cell's faults, taps and links, in the worker."""

import contextlib
import errno
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.cell import CallAim
from proofkit._evidence.events import Blindness, Frame, Json
from proofkit._evidence.journal import Journal
from proofkit._faults.absence import HookReports
from proofkit._faults.launches import Launches
from proofkit._faults.ledger import DETAILED, TRACED, Ledger
from proofkit._faults.locate import FoundTarget, Located
from proofkit._faults.records import CodeRoots, InjectedFault, InjectedTap, LinkOpened, faults_folder
from proofkit._faults.system.refusals import refusal
from proofkit._faults.taps import register, tapped_values
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._processes.wait import until
from proofkit._requests.response import Response
from proofkit._scenario import require
from proofkit._scenario.effects import Delay, Hold, Truncate
from proofkit._scenario.fault import Fault, Tap, firings, quota
from proofkit._scenario.proof import pause_at
from proofkit._scenario.schedule import Order, Schedule
from proofkit._scenario.target import Link, PageRequest, SystemTarget, describe
from proofkit._servers.launch import Prepared

if TYPE_CHECKING:
    from proofkit._faults.links import LinkEndpoint
    from proofkit._faults.node.page import PageHook
    from proofkit._faults.pages import PageFaults
    from proofkit._faults.system.system import System

Sleep = Callable[[float], object]

_ENDLESS = 100_000  # firings in one step, which is more than the calls that a sweep lets a whole happy path make


class Injector:
    def __init__(
        self,
        journal: Journal,
        loop: Loop,
        ports: Ports,
        *,
        faults: Sequence[Fault],
        taps: Sequence[Tap],
        located: Located,
        defects: int,
        checkout: Path,
        scratch: Path,
        repositories: Sequence[Path],
        scenario_files: Collection[Path],
        declared: Sequence[Fault] = (),
        aim: CallAim | None = None,
        schedule: Schedule | None = None,
        order: Order | None = None,
    ) -> None:
        """The scenario names each of `faults` by the one in its place in `declared`. With a `schedule` it is traced."""
        observed = schedule is not None
        self._in_place_of = dict(zip(declared, faults, strict=False))
        self._journal = journal
        self._loop = loop
        self._ports = ports
        self._defects, self._is_probing = defects, observed and not defects
        self._schedule, self._order = schedule or Schedule(), order
        self._is_omitting = self.is_observed = False
        self._endless_at = 0
        self.deliver: Callable[[Callable[[], Response]], Response] = lambda send: send()
        self._stack = ExitStack()
        self._ledgers: dict[Fault, Ledger] = {}
        self._taps: dict[Tap, InjectedTap] = {}
        surroundings = CodeRoots(
            checkout=checkout.resolve(),
            scratch=scratch.resolve(),
            repositories=tuple(path.resolve() for path in repositories),
            scenario_files=tuple(path.resolve() for path in scenario_files),
        )
        faults_folder(journal).mkdir()
        journal.add(surroundings)
        is_monitored = observed or bool(order) or any(isinstance(fault.target, SystemTarget) for fault in faults)
        self._launches = Launches(
            journal, surroundings, monitored=is_monitored and sys.platform == "linux", ordered=bool(order)
        )
        for index, (fault, found) in enumerate(zip(faults, located.faults, strict=True)):
            self._add_fault(fault, found, aim.uncounted if aim and aim.fault == index else ())
        for tap, found in zip(taps, located.taps, strict=True):
            self._taps[tap] = aimed = InjectedTap(id=f"tap-{len(self._taps)}", **_on_function(found))
            self._launches.add_tap(aimed, found)
            journal.add(aimed)
        self.system = self._monitor(surroundings, observed) if is_monitored else None
        for number, found in enumerate(located.pauses if order else ()):
            self._add_pause(f"pause-{number}", found)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def prepare(
        self, server: str | None, argv: Sequence[str], env: Mapping[str, str], cwd: Path, *, faults: bool = True
    ) -> Prepared:
        launched, hooked = self._launches.prepare(server, argv, env, faults=faults)
        is_watched = self.system and (faults or self.system.faults.points.is_watching)
        return Prepared(hooked, self.system.monitor.expect(launched) if self.system and is_watched else None)

    def name_port(self, port: int, name: str) -> None:
        if self.system:
            self.system.names.ports[port] = name

    def begin_step(self, name: str) -> None:
        """A counted fault of an earlier step that has fired is over. One that has not may yet meet a late call."""
        self._is_omitting, self._endless_at = name in self._schedule.omitted, sum(self.totals()) + _ENDLESS
        for fault, ledger in self._ledgers.items():
            if fault.step == name:
                ledger.arm()
            elif fault.step and fault.times != "all" and ledger.total():
                ledger.disarm()
        if self.system:
            self.system.begin_step(name)

    def end_step(self) -> None:
        self._is_omitting, self._endless_at = False, 0  # the polls that follow do arrive
        if self.system:
            self.system.end_step()

    def is_omitted(self) -> bool:
        return self._is_omitting

    def excuses(self) -> bool:
        """Whether an unexpected status is the schedule's doing, so that the scenario should go on after it."""
        by_step = any(fault.step and ledger.total() for fault, ledger in self._ledgers.items())
        return self.is_observed and (by_step or bool(self._schedule.omitted))

    def is_stuck(self) -> bool:
        if self.is_observed and self._endless_at and sum(self.totals()) > self._endless_at:
            return True
        is_disturbed = self.system and (any(self.totals()) or self.system.faults.points.is_released)
        return bool(self.is_observed and self.system and is_disturbed and self.system.monitor.is_stuck())

    def hang_up(self, server: str, method: str, target: str, size: int) -> Literal["upload", "answer"] | None:
        return self.system.hang_up(server, method, target, size) if self.system else None

    def ready(self, server: str, pids: Sequence[int]) -> None:
        self._launches.ready(server, pids)

    @contextlib.contextmanager
    def paused(self, server: str) -> Iterator[None]:
        """While `server` answers proofkit's own probe, no call of its is counted. An outage that has begun goes on."""
        with ExitStack() as stack:
            for fault, ledger in self._ledgers.items():
                if fault.server in (None, server) and not (fault.step and fault.times == "all" and ledger.total()):
                    stack.enter_context(ledger.paused())
            if self.system:
                stack.enter_context(self.system.probing(server))
            yield

    def arm(self, fault: Fault | None = None) -> None:
        for ledger in self._chosen(fault):
            ledger.arm()

    def disarm(self, fault: Fault | None = None) -> None:
        for ledger in self._chosen(fault):
            ledger.disarm()

    def release(self, fault: Fault) -> None:
        ledger = self._ledger(fault)
        if not isinstance(fault.effect, Hold):
            raise UsageError(f"release() frees a Hold, but this fault has {type(fault.effect).__name__}. Use disarm().")
        ledger.release()

    def fired(self, fault: Fault | None = None) -> int:
        return sum(ledger.firings(calls) for ledger in self._chosen(fault) for calls in ledger.calls()[-1:])

    def wait_fired(
        self, fault: Fault | None = None, *, times: int = 1, timeout: float = 30, sleep: Sleep = time.sleep
    ) -> bool:
        self._chosen(fault)
        require.integer("wait_fired's times", times)
        require.seconds("wait_fired's timeout", timeout)
        return not self._defects or until(lambda: self.fired(fault) >= times, timeout, sleep=sleep)

    def tapped(self, tap: Tap, *, timeout: float = 30, sleep: Sleep = time.sleep) -> Json:
        if not isinstance(tap, Tap):
            require.refuse("tapped's tap", "a proofkit.Tap", tap)
        if not (aim := self._taps.get(tap)):
            raise UsageError("This Tap is not one of the proof's. Add it to @proof(taps=[…]).")
        if not until(lambda: tapped_values(self._journal, aim), require.seconds("timeout", timeout), sleep=sleep):
            reports = HookReports(self._journal, aim)
            why = reports.hook_missing(called=False) or reports.hint()
            raise ProofkitError(f"The tap on {aim.target} saw no result within {timeout:g} s: {why}")
        values = tapped_values(self._journal, aim)
        register(self._journal, aim, values)
        return values[-1]

    def link(self, name: str, url: str) -> "LinkEndpoint":
        from proofkit._faults.links import opened

        if LinkOpened(require.name("a link's name", name)) in self._journal.read(LinkOpened):
            raise UsageError(f"There is a link named {name!r} already. Keep its Endpoint, or choose another name.")
        own = {f: ledger for f, ledger in self._ledgers.items() if isinstance(f.target, Link) and f.target.name == name}
        link = opened(name, url, own, self._journal, self._loop, self._ports, starting=self._launches.any_starting)
        endpoint = self._stack.enter_context(link)
        self._journal.add(LinkOpened(name))
        return endpoint

    def page_hook(self) -> "PageHook | None":
        return self._launches.page_hook(self._loop, for_frames=self._watches_pages)

    def page_faults(self, hook: "PageHook | None") -> "PageFaults | None":
        if not (self.system and hook and self._watches_pages):
            return None
        from proofkit._faults.pages import PageFaults  # it needs the monitor's files

        return PageFaults(self.system, hook)

    @property
    def _watches_pages(self) -> bool:
        return self.is_observed or any(isinstance(fault.target, PageRequest) for fault in self._ledgers)

    def totals(self) -> tuple[int, ...]:
        return tuple(ledger.total() for ledger in self._ledgers.values())

    def pending(self) -> tuple[int, ...]:
        """The indexes of the faults with a Delay or Hold under way."""
        return tuple(
            index
            for index, (fault, ledger) in enumerate(self._ledgers.items())
            if isinstance(fault.effect, Delay | Hold) and ledger.resumed() < ledger.total()
        )

    def _monitor(self, roots: CodeRoots, observed: bool) -> "System | None":
        if sys.platform != "linux":
            self._journal.add(Blindness(cause="kernel", message=refusal(errno.ENOSYS)))
            return None
        from proofkit._faults.system.faults import SystemFaults  # only a cell that is monitored pays for these
        from proofkit._faults.system.system import System

        ledgers = {fault: ledger for fault, ledger in self._ledgers.items() if isinstance(fault.target, SystemTarget)}
        traced = {fault.step for fault in self._ledgers} if self._defects else None
        faults = SystemFaults(
            self._journal,
            ledgers,
            traced if observed and not (self._schedule.omitted or self._order) else (),
            self._order,
        )
        system = System(self._journal, self._loop, roots, faults, self._schedule.included)
        self._stack.enter_context(system.monitor)
        return system

    def _add_fault(self, fault: Fault, found: FoundTarget | None, uncounted: tuple[tuple[Frame, ...], ...]) -> None:
        times = firings(fault, self._defects)
        aim = InjectedFault(
            id=f"fault-{len(self._ledgers)}",
            server=fault.server,
            skip=fault.skip,
            times=None if times == "all" else times,
            quota=quota(fault, self._defects),
            step=fault.step,
            others=found.others if found else (),
            in_effect=found.site.in_effect if found else None,
            uncounted=uncounted,
            detailed=self._detailed(fault),
            **(_on_function(found) if found else _on_link_or_system(fault)),
        )
        self._ledgers[fault] = ledger = aim.ledger(self._journal)
        ledger.create()
        if fault.armed and not fault.step:
            ledger.arm()
        if found:
            self._launches.add_fault(aim, fault, found)
        self._journal.add(aim)

    def _add_pause(self, name: str, found: FoundTarget) -> None:
        aim = InjectedFault(id=name, server=None, skip=0, times=None, quota=0, detailed=0, **_on_function(found))
        (ledger := aim.ledger(self._journal)).create()
        ledger.arm()
        self._launches.add_fault(aim, pause_at(found.target), found, point=f"call {found.target}")

    def _detailed(self, fault: Fault) -> int:
        return DETAILED if not self._is_probing else TRACED if fault in self._schedule.faults else 0

    def _chosen(self, fault: Fault | None) -> list[Ledger]:
        return list(self._ledgers.values()) if fault is None else [self._ledger(fault)]

    def _ledger(self, fault: Fault) -> Ledger:
        if not isinstance(fault, Fault):
            require.refuse("the fault", "a proofkit.Fault", fault)
        if (fault := self._in_place_of.get(fault, fault)) not in self._ledgers:
            raise UsageError("This Fault is not one of the proof's. Add it to @proof(faults=[…]).")
        return self._ledgers[fault]


def _on_function(found: FoundTarget) -> dict[str, Any]:
    function = found.function
    place = {"runtime": function.runtime, "place": function.place, "name": function.name}
    return {"target": found.target, "doubt": found.site.doubt, **place}


def _on_link_or_system(fault: Fault) -> dict[str, Any]:
    if isinstance(link := fault.target, SystemTarget):
        return {"target": describe(link), "on_system": True}
    assert isinstance(link, Link)
    doubt = ""
    if isinstance(fault.effect, Truncate):
        doubt = f"Truncate counts only an answer that goes on after {fault.effect.after_bytes} bytes."
    return {"target": describe(link), "place": link.name, "doubt": doubt}

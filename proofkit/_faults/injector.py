"""A cell's faults, taps and links, in the worker."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.cell import CallAim
from proofkit._evidence.events import Frame, Json
from proofkit._evidence.journal import Journal
from proofkit._faults.absence import HookReports
from proofkit._faults.launches import Launches
from proofkit._faults.ledger import Ledger
from proofkit._faults.locate import FoundTarget, Located
from proofkit._faults.records import CodeRoots, InjectedFault, InjectedTap, LinkOpened, faults_folder
from proofkit._faults.taps import register, tapped_values
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports
from proofkit._processes.wait import until
from proofkit._scenario import require
from proofkit._scenario.effects import Delay, Hold, Truncate
from proofkit._scenario.fault import Fault, Tap, firings, quota
from proofkit._scenario.target import Link, describe

if TYPE_CHECKING:
    from proofkit._faults.links import LinkEndpoint
    from proofkit._faults.node.page import PageHook

Sleep = Callable[[float], object]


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
        traced: bool = False,
    ) -> None:
        """The scenario names each of `faults` by the one in its place in `declared`."""
        self._in_place_of = dict(zip(declared, faults, strict=False))
        self._journal = journal
        self._loop = loop
        self._ports = ports
        self._defects, self._traced = defects, traced
        self._links = ExitStack()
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
        self._launches = Launches(journal, surroundings)
        for index, (fault, found) in enumerate(zip(faults, located.faults, strict=True)):
            self._add_fault(fault, found, aim.uncounted if aim and aim.fault == index else ())
        for tap, found in zip(taps, located.taps, strict=True):
            self._taps[tap] = aimed = InjectedTap(id=f"tap-{len(self._taps)}", **_on_function(found))
            self._launches.add_tap(aimed, found)
            journal.add(aimed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._links.close()

    def prepare(
        self, server: str | None, argv: Sequence[str], env: Mapping[str, str], cwd: Path, *, faults: bool = True
    ) -> dict[str, str]:
        return self._launches.prepare(server, argv, env, faults=faults)

    def ready(self, server: str, pids: Sequence[int]) -> None:
        self._launches.ready(server, pids)

    @contextlib.contextmanager
    def paused(self, server: str) -> Iterator[None]:
        """While `server` answers proofkit's own probe, no call that it could make is counted."""
        with ExitStack() as stack:
            for fault, ledger in self._ledgers.items():
                if fault.server in (None, server):
                    stack.enter_context(ledger.paused())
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
        endpoint = self._links.enter_context(link)
        self._journal.add(LinkOpened(name))
        return endpoint

    def page_hook(self) -> "PageHook | None":
        return self._launches.page_hook(self._loop)

    def totals(self) -> tuple[int, ...]:
        return tuple(ledger.total() for ledger in self._ledgers.values())

    def first_firing(self) -> float | None:
        """Its time, on the journal's clock."""
        times = (call["time"] for each in self._ledgers.values() for call in each.details() if each.fires(call["rank"]))
        return min(map(self._journal.at, times), default=None)

    def pending(self) -> tuple[int, ...]:
        """The indexes of the faults with a Delay or Hold under way."""
        return tuple(
            index
            for index, (fault, ledger) in enumerate(self._ledgers.items())
            if isinstance(fault.effect, Delay | Hold) and ledger.resumed() < ledger.total()
        )

    def _add_fault(self, fault: Fault, found: FoundTarget | None, uncounted: tuple[tuple[Frame, ...], ...]) -> None:
        times = firings(fault, self._defects)
        aim = InjectedFault(
            id=f"fault-{len(self._ledgers)}",
            server=fault.server,
            skip=fault.skip,
            times=None if times == "all" else times,
            quota=quota(fault, self._defects),
            others=found.others if found else (),
            uncounted=uncounted,
            traced=self._traced,
            **(_on_function(found) if found else _on_link(fault)),
        )
        self._ledgers[fault] = ledger = aim.ledger(self._journal)
        ledger.create()
        if fault.armed:
            ledger.arm()
        if found:
            self._launches.add_fault(aim, fault, found)
        self._journal.add(aim)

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


def _on_link(fault: Fault) -> dict[str, Any]:
    link = fault.target
    assert isinstance(link, Link)
    doubt = ""
    if isinstance(fault.effect, Truncate):
        doubt = f"Truncate counts only an answer that goes on after {fault.effect.after_bytes} bytes."
    return {"target": describe(link), "place": link.name, "doubt": doubt}

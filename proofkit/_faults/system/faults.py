"""The one point that every access passes: it is traced here, and counted against the faults that name it."""

import functools
import threading
import time
from collections import Counter
from collections.abc import Callable, Container, Mapping

from attrs import frozen

from proofkit._evidence.events import Access, Blindness, Frame, Spared
from proofkit._evidence.journal import Journal
from proofkit._faults.ledger import Ledger
from proofkit._faults.records import Launched, TracedAccess, own_frames
from proofkit._faults.system.names import matches
from proofkit._faults.system.points import Points
from proofkit._faults.system.processes import Frames, Process
from proofkit._scenario.effects import Deadlock, Exit, PowerCut, Respond, Stall
from proofkit._scenario.fault import Fault
from proofkit._scenario.schedule import Order
from proofkit._scenario.target import Child, Client, File, PageRequest, Peer
from proofkit._secrets import Redactor, Secret

MOST_TRACED = 100_000
_NEEDS_PROTOCOL: dict[type, str] = {Respond: "HTTP", Stall: "HTTP", Deadlock: "PostgreSQL"}
_TAKE_NO_LOCKS = ("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE", "SET", "SHOW")
# After so many of one access from one line, the frames are not asked for again until it rests for so many seconds.
_TIGHT_LOOP, _REST = 200, 0.001


@frozen
class Source:
    """Who makes an access. `frames` is slow, and gives None if the access is not the app's."""

    process: Process | None  # None for the scenario's own requests
    frames: Callable[[], Frames | None] = tuple

    @property
    def launched(self) -> Launched | None:
        return self.process.launched if self.process else None


class SystemFaults:
    def __init__(
        self,
        journal: Journal,
        ledgers: Mapping[Fault, Ledger],
        traced: Container[str | None] | None,
        order: Order | None = None,
    ) -> None:
        """`traced` are the steps to trace; None for all."""
        self._journal, self._ledgers, self._traced_steps = journal, ledgers, traced
        self.is_tracing = self.has_fired = False
        self._latest_redactor = functools.lru_cache(1)(lambda _secrets: journal.redactor())
        self._published = functools.lru_cache(4096)(lambda access: self._redactor().record(access))
        self.without_secrets = functools.lru_cache(4096)(lambda text: self._redactor().without_secrets(text))
        self.points = Points(order, self._published)
        self.step = ""
        self._numbers: Counter[tuple[str, Access]] = Counter()
        self._last: tuple[object, int, Frames | None, float] = (None, 0, None, 0)
        self._traced = 0
        self._spared: set[Spared] = set()
        self._in_turn = threading.RLock()
        self.probed: set[str] = set()  # the servers that are answering a readiness probe

    def has(self, effect: type) -> bool:
        return any(isinstance(fault.effect, effect) for fault in self._ledgers)

    def is_yet_to_fire(self) -> bool:
        return bool(self._ledgers) and not self.has_fired

    def begin_step(self, name: str) -> None:
        with self._in_turn:
            self.step, self.is_tracing = name, self._traced_steps is None or name in self._traced_steps
            self._numbers.clear()

    def end(self) -> None:
        self._traced_steps, self.is_tracing = (), False

    def may_want(self, kind: type) -> bool:
        """Whether an access to that kind of target could be traced or counted now."""
        armed = (isinstance(fault.target, kind) and ledger.is_armed() for fault, ledger in self._ledgers.items())
        return self.is_tracing or self.points.is_watching or any(armed)

    def spare(self, spared: Spared) -> None:
        if spared not in self._spared and len(self._spared) < 200:
            self._spared.add(spared)
            self._journal.add(spared)

    def firing(self, access: Access, source: Source, *, real_names: tuple[str, ...] = ()) -> Fault | None:
        """Count the access, and return the fault that fires on it. A fault may also name it by one of `real_names`."""
        with self._in_turn:
            access = self._published(access)  # by which a sweep, that reads only sealed cells, will name it
            counting = [
                (fault, ledger)
                for fault, ledger in self._ledgers.items()
                if _is_named(fault, access, source, real_names) and ledger.is_armed()
            ]
            is_choosy = any(fault.caller or ledger.uncounted for fault, ledger in counting)
            if not (counting or self.is_tracing) or (frames := self._frames(access, source, is_choosy)) is None:
                return None
            if self.endangers(source, by_a_kill=False):
                return None
            if access.kind != "client":  # which line answers it is known only afterwards
                self.trace(access, source, frames)
            for fault, ledger in counting:
                if isinstance(fault.effect, Exit | PowerCut) and self.endangers(source, by_a_kill=True):
                    continue
                if _is_under(fault.caller, frames) and self._count(ledger, access, source, own_frames(frames)):
                    self.has_fired = True
                    return fault
        return None

    def _redactor(self) -> Redactor:
        return self._latest_redactor(tuple(self._journal.read(Secret)))

    def endangers(self, source: Source, *, by_a_kill: bool) -> bool:
        if file := source.process and source.process.family.writes_elsewhere(at_all=by_a_kill):
            self.spare(Spared(kind="writer", name=file))
        return bool(file)

    def _frames(self, access: Access, source: Source, afresh: bool) -> Frames | None:
        key, (last_key, times, last, at) = (access, source.process and source.process.pid), self._last
        is_looping = key == last_key and times > _TIGHT_LOOP and time.monotonic() - at < _REST
        frames = last if is_looping and not afresh else source.frames()
        self._last = key, times + 1 if (key, frames) == (last_key, last) else 0, frames, time.monotonic()
        return frames

    def trace(self, access: Access, source: Source, frames: Frames) -> None:
        launched = source.launched
        if not self.is_tracing or (launched and launched.server in self.probed):
            return
        server = (launched and launched.server) or ""
        self._numbers.update({(server, access), ("", access)})  # a fault that names no server counts them all
        self._traced += 1
        if self._traced <= MOST_TRACED:
            self._journal.add(
                TracedAccess(
                    access=self._published(access),
                    frames=frames,
                    launch=launched.folder if launched else None,
                    pid=source.process.pid if source.process else 0,
                    has_hook=bool(source.process and source.process.has_hook),
                    time=time.time(),
                    step=self.step,
                    number=self._numbers[server, access],
                    starting=bool(launched and launched.starting.exists()),
                )
            )
        elif self._traced == MOST_TRACED + 1:
            message = f"The trace stopped after {MOST_TRACED:,} accesses. Sweep fewer tests, or a shorter happy path."
            self._journal.add(Blindness(cause="limit", message=message))

    def _count(self, ledger: Ledger, access: Access, source: Source, frames: Frames) -> bool:
        launched = source.launched
        who = {"launch": str(launched.folder), "pid": source.process.pid} if launched and source.process else {}
        starting = bool(launched and launched.starting.exists())
        return ledger.count(frames, [], starting=starting, access=access, **who)


def _is_named(fault: Fault, access: Access, source: Source, real_names: tuple[str, ...]) -> bool:
    if source.launched and not source.launched.faults:  # a command that is watched only for its points
        return False
    if fault.server and fault.server != (source.launched and source.launched.server):
        return False
    if _NEEDS_PROTOCOL.get(type(fault.effect), access.protocol) != access.protocol:
        return False
    if isinstance(fault.effect, Deadlock) and access.request in _TAKE_NO_LOCKS:
        return False
    on: str
    match fault.target:
        case File(path=patterns, on=on):
            kind, on, request = "file", "cut" if isinstance(fault.effect, PowerCut) else on, "*"
        case Peer(name=name, on=on, request=request):
            kind, patterns = "peer", (name,)
        case Client(server=name, on=on, request=request):
            kind, patterns = "client", (name,)
        case PageRequest(server=name, request=request):
            kind, on, patterns = "page", access.on, (name,)
        case Child(program=name):
            kind, on, patterns, request = "child", "start", (name,), "*"
    return (
        (kind, on) == (access.kind, access.on)
        and matches(access.request, request)
        and any(matches(name, each) for name in (access.subject, *real_names) for each in patterns)
    )


def _is_under(caller: str | None, frames: tuple[Frame, ...]) -> bool:
    wanted = caller and caller.rpartition(".")[2]
    return not wanted or any(frame.function.rpartition(".")[2] == wanted for frame in frames)

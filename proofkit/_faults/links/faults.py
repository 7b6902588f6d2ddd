"""Which of a link's faults a connection or a request meets, and what they do to it."""

import asyncio
import re
from collections.abc import Callable, Mapping
from urllib.parse import parse_qsl, unquote

from proofkit._errors import UsageError
from proofkit._evidence.events import Breakage, Frame
from proofkit._evidence.journal import Journal
from proofkit._faults.ledger import Ledger
from proofkit._faults.records import LinkUsed
from proofkit._scenario.effects import Delay, Hold, Reset, Respond, Truncate
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import Link

_POLL = 0.02
_REMEMBERED = 20  # different requests, for the hint of a fault that matched none


class Passage:
    """One connection or request, with the faults that are aimed at it."""

    def __init__(
        self, ledgers: Mapping[Fault, Ledger], label: str, starting: Callable[[], bool], query: str = ""
    ) -> None:
        self._ledgers = ledgers
        self._label = label
        # Like a function's, a request's site is the same whatever the id in its path.
        self._frames = [Frame(re.sub(r"(?<=/)(?!v\d+\b)[^/]*\d[^/]*", "*", label))]
        self._values = [("request", label), *((f"#{name}", value) for name, value in parse_qsl(query))]
        self._starting = starting
        self._passed = 0
        cuts = [(fault.effect.after_bytes, fault) for fault in ledgers if isinstance(fault.effect, Truncate)]
        self._cuts = sorted(cuts, key=lambda cut: cut[0])

    @property
    def may_truncate(self) -> bool:
        return bool(self._cuts)

    async def apply_faults(self, at: str) -> Reset | Respond | None:
        """Wait out each Delay and Hold that fires here, and return the effect that ends the passage, if one does."""
        for fault, ledger in self._ledgers.items():
            if fault.at == at and not isinstance(fault.effect, Truncate) and self._fires(fault):
                if isinstance(fault.effect, Reset | Respond):
                    return fault.effect
                try:
                    await asyncio.sleep(fault.effect.seconds if isinstance(fault.effect, Delay) else 0)
                    while isinstance(fault.effect, Hold) and not ledger.is_released():
                        await asyncio.sleep(_POLL)
                finally:
                    ledger.resume()
        return None

    def clip(self, chunk: bytes, length: int | None = None) -> tuple[bytes, bool]:
        """What to pass on of the answer's next bytes, and whether to cut after them. `length` is the whole answer's.

        A Truncate is counted only here, so that an answer too short to lose anything is never taken for a firing.
        """
        before, self._passed = self._passed, self._passed + len(chunk)
        while self._cuts and self._cuts[0][0] <= self._passed:
            limit, fault = self._cuts.pop(0)
            if (length is None or limit < length) and self._fires(fault):
                return chunk[: limit - before], True
        return chunk, False

    def _fires(self, fault: Fault) -> bool:
        return self._ledgers[fault].count(self._frames, self._values, caller=self._label, starting=self._starting())


class LinkFaults:
    def __init__(
        self, name: str, ledgers: Mapping[Fault, Ledger], journal: Journal, starting: Callable[[], bool]
    ) -> None:
        self._name = name
        self._journal = journal
        self._starting = starting
        self._on_requests = {fault: ledger for fault, ledger in ledgers.items() if _is_on_requests(fault)}
        self._on_connections = {fault: ledger for fault, ledger in ledgers.items() if not _is_on_requests(fault)}
        self._resets = [(fault, ledger) for fault, ledger in ledgers.items() if isinstance(fault.effect, Reset)]
        self._seen: set[str] = set()

    @property
    def need_requests(self) -> bool:
        return bool(self._on_requests)

    def connection(self) -> Passage:
        if not self._on_requests:
            self._remember("a connection")
        return Passage(self._on_connections, "a connection", self._starting)

    def request(self, method: str, target: str) -> Passage:
        matching = {fault: ledger for fault, ledger in self._on_requests.items() if _matches(fault, method, target)}
        label = f"{method} {target.partition('?')[0]}"  # a query often holds a token that nobody has registered
        self._remember(label)
        return Passage(matching, label, self._starting, target.partition("?")[2])

    def count_cut(self) -> bool:
        """Whether to drop what is open. If the link has a Reset fault, a cut is a firing, so a control makes none."""
        if not self._resets:
            return True
        fault, ledger = self._resets[0]
        is_spent = ledger.times not in (0, "all") and ledger.firings(sum(ledger.calls()[-1:])) == ledger.times
        if is_spent or not ledger.is_armed():
            ledger.arm()
        if ledger.times and ledger.calls()[-1] < fault.skip:
            raise UsageError(f"skip={fault.skip} would let this cut pass. Give the fault armed=False, and no skip.")
        return ledger.count([Frame("a cut")], [], caller="link.cut()", starting=self._starting())

    def unreadable(self, protocol: str) -> None:
        """Its bytes pass, but a fault on requests would miss them in silence."""
        self._remember(f"a connection in {protocol}")
        message = (
            f"The client of the link {self._name} speaks {protocol}, in which the link cannot read requests. Have it "
            "speak plain HTTP/1.1. Or lead the link to a tcp:// URL and aim at its connections: Link(name) with no "
            "method or path takes Reset, Truncate, Delay and Hold, and link.cut() drops those that are open."
        )
        if Breakage(cause="fault", message=message) not in self._journal.read(Breakage):
            self._journal.add(Breakage(cause="fault", message=message))

    def failed(self, error: Exception) -> None:
        """The client sees a broken connection, which must not pass for a defect."""
        message = f"The link {self._name} failed with {type(error).__name__}: {error}"
        self._journal.add(Breakage(cause="machinery", message=message))

    def distrusted(self) -> None:
        message = f"The link {self._name} does not trust its server's certificate. Name its issuer's in SSL_CERT_FILE."
        self._journal.add(Breakage(cause="fault", message=message))

    def _remember(self, label: str) -> None:
        if label not in self._seen and len(self._seen) < _REMEMBERED:
            self._seen.add(label)
            self._journal.add(LinkUsed(self._name, label))


def _link(fault: Fault) -> Link:
    assert isinstance(fault.target, Link)
    return fault.target


def _is_on_requests(fault: Fault) -> bool:
    return bool(_link(fault).method or _link(fault).path) or isinstance(fault.effect, Respond)


def _matches(fault: Fault, method: str, target: str) -> bool:
    link = _link(fault)
    if link.method and link.method.upper() != method:
        return False
    path = link.path or "*"
    pattern = ".*".join(re.escape(unquote(part)) for part in path.split("*"))
    return bool(re.fullmatch(pattern, unquote(target if "?" in path else target.partition("?")[0]), re.DOTALL))

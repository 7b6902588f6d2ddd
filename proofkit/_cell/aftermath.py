"""What an app does once the scenario is over and the failures end. This only records; the judge says what it means."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping

from attrs import evolve

from proofkit._cell.parts import CellParts
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Aftermath, ServerEvent, Spared, Step
from proofkit._processes.wait import until
from proofkit._requests.response import Response
from proofkit._scenario.schedule import Schedule

_ENDLESS = 100  # firings, and as many again in the next seconds
_RECOVERY = 3  # seconds
_REPEATING = 10
_LONGER = 10  # times as many repeats
_NEARLY_ALL = 0.9  # of the repeats, since the app may meanwhile close something else
_AT_ONCE = 0.1
_MOST_RESENT = 20


def aftermath(parts: CellParts, schedule: Schedule, stopped: str | None, links: Mapping[str, bool]) -> Aftermath:
    injector, steps = parts.injector, list(parts.journal.read(Step))
    firings, system = sum(injector.totals()), injector.system
    still_retrying = firings > _ENDLESS and until(lambda: sum(injector.totals()) > firings + _ENDLESS, _RECOVERY)
    hit = [step for step in steps if step.name in {fault.step for fault in parts.job.faults}] if firings else []
    repeated = [step for step in hit[:1] if schedule.repeats and step.kind == "request" and step.result != "hung"]
    if any(each.kind == "host" for each in parts.journal.read(Spared)):  # which should not get hundreds of requests
        repeated = []
    leaked = [what for step in repeated for what in _leaks(parts, step, schedule.repeats)]
    injector.disarm()
    if system:
        system.end()
        system.settle()
    _start_those_that_could_not(parts)
    if not firings:  # so that the judge can tell which requests never work a second time
        resent = [step for step in steps if step.result != "ok" or not step.label.startswith("GET ")]
    elif firings == 1 or repeated:
        resent = [step for step in steps if step.result != "ok" or step in repeated]
    else:  # after several failures in a row, an app may rightly keep its distance for a while
        resent = []
    had_data = next((s.result == "ok" for s in steps if s.kind == "request" and not s.label.startswith("GET ")), False)
    hung = [step.name for step in steps if step.result == "hung"]
    unrecovered = tuple(_unrecovered(parts, resent, schedule.recovery if firings else 0, had_data=had_data))
    return evolve(
        system.monitor.files.aftermath(of_a_few_tests=bool(schedule.tests)) if system else Aftermath(),
        stopped=stopped,
        still_retrying=still_retrying,
        had_deadline=bool(system and hung and system.monitor.deadlines.get(hung[0])),
        unstartable=tuple(parts.unstartable),
        unrecovered=unrecovered,
        leaked=tuple(leaked),
        links=dict(links),
        shares_a_port=bool(system and system.monitor.connections.shares_a_port),
    )


def _leaks(parts: CellParts, step: Step, repeats: int) -> list[str]:
    """What grows by one with each failure. Garbage does too until it is collected, so a suspect gets many more."""
    held = parts.injector.system.held if parts.injector.system else dict[str, int]
    before, times, growing = held(), 0, []
    for more in (repeats, _LONGER * repeats):
        times += _repeat(parts, step, more)
        grown = [what for what, count in held().items() if count - before[what] >= _NEARLY_ALL * times]
        if not (growing := grown if times > repeats / 2 else []):
            break
    return growing


def _repeat(parts: CellParts, step: Step, times: int) -> int:
    """Returns how often it was answered."""
    deadline = time.monotonic() + _REPEATING
    for done in range(times):
        if parts.injector.system:
            parts.injector.system.begin_step("")
        if time.monotonic() > deadline or _sent(parts.steps.requests.get(step.name)) in ("timeout", "refused"):
            return done
    return times


def _start_those_that_could_not(parts: CellParts) -> None:
    """A write that failed during start-up may have left what keeps the server from ever starting."""
    ready = {event.server for event in parts.journal.read(ServerEvent) if event.kind == "ready"}
    if (system := parts.injector.system) and (system.monitor.files.ruined or system.monitor.files.stray):
        parts.start_again([server for server in parts.programs.servers() if server.name not in ready])


def _unrecovered(parts: CellParts, steps: list[Step], patience: float, *, had_data: bool) -> Iterator[str]:
    """Only the first is waited for. A hang is known already, and so is a death."""
    if any(step.result == "hung" for step in steps):
        return
    firsts = {step.label: parts.steps.requests.get(step.name) for step in reversed(steps) if step.kind == "request"}
    sends = dict(list(reversed(firsts.items()))[:_MOST_RESENT])
    spoilt = _spoilt(sends) if had_data else []
    for label, send in sends.items():
        if label in spoilt or not _recovers(send, patience):
            patience = 0 if label not in spoilt else patience
            yield label


def _spoilt(sends: Mapping[str, Callable[[], Response] | None]) -> list[str]:
    """The reads that fail although a write works again. They go first, since that write may mend what they find."""
    reads = [label for label in sends if label.startswith("GET ")]
    writes = [send for label, send in sends.items() if label not in reads]
    failing = [label for label in reads if writes and isinstance(answer := _sent(sends[label]), int) and answer >= 500]
    return failing if failing and isinstance(answer := _sent(writes[0]), int) and answer < 500 else []


def _recovers(send: Callable[[], Response] | None, patience: float) -> bool:
    """A circuit breaker turns requests away at once, and may do so for long. An app that waits in vain is stuck."""
    began = asked = time.monotonic()
    while not isinstance(answer := _sent(send), int) or answer >= 500:
        now = time.monotonic()
        longest = min(patience, _RECOVERY) if now - asked > _AT_ONCE else patience
        if answer in ("timeout", "refused") or now - began >= longest:
            return answer == "refused"
        time.sleep(0.5)
        asked = time.monotonic()
    return True


def _sent(send: Callable[[], Response] | None) -> int | str | None:
    with contextlib.suppress(ProofkitError):
        answer = send() if send else None
        return (answer.status or answer.error) if answer is not None else "refused"
    return "reset"

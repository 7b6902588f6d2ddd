"""Turning what the hooks and ledgers hold into events, in the parent, once nothing of the cell runs any more."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from proofkit._evidence.events import Blindness, Breakage, Call, Caution, HookedProgram, Step, Tally
from proofkit._evidence.journal import Journal
from proofkit._faults import spills
from proofkit._faults.absence import HookReports, link_hint
from proofkit._faults.calls import calls_of
from proofkit._faults.foreign import foreign_files
from proofkit._faults.ledger import TRACED
from proofkit._faults.records import CodeRoots, InjectedFault, InjectedTap, Launched
from proofkit._faults.runtimes import RUNTIMES
from proofkit._faults.taps import register, tapped_values
from proofkit._faults.trace import as_traced, trace_of
from proofkit._words import listed

_NO_ACCESS = (
    "No server, and no command with faults=True, made such an access. Files must be in the checkout or in scratch, "
    "and peers on this machine. A sweep's report lists the accesses that the app makes."
)


def collect(journal: Journal) -> None:
    for tap in journal.read(InjectedTap):
        register(journal, tap, tapped_values(journal, tap))
    for event in (*_breakages(journal), *_watches(journal), *spills.reported(journal)):
        journal.add(event)
    probed: list[Call] = []
    for fault in journal.read(InjectedFault):
        tally = _tally(journal, fault)
        if fault.detailed == TRACED:
            probed += as_traced(fault, tally.log)
            if tally.calls > TRACED:
                message = f"Only the first {TRACED:,} calls of {fault.target} were traced. Sweep less at a time."
                journal.add(Blindness(cause="limit", message=message))
        journal.add(evolve(tally, log=()) if fault.detailed == TRACED else tally)
    for call in trace_of(journal, probed):
        journal.add(call)


def _breakages(journal: Journal) -> Iterator[Breakage]:
    subjects = {aim.id: f"The fault on {aim.target}" for aim in journal.read(InjectedFault)}
    subjects |= {aim.id: f"The tap on {aim.target}" for aim in journal.read(InjectedTap)}
    for launched in journal.read(Launched):
        errors = {report.get("id"): report["message"] for report in launched.reports() if report["kind"] == "error"}
        for about, message in errors.items():
            subject = subjects.get(about or "", "The hook")
            yield Breakage(cause="fault", message=f"{subject} failed in {launched.label}: {message}")


def _watches(journal: Journal) -> Iterator[HookedProgram]:
    reports: dict[str, list[dict[str, Any]]] = defaultdict(list)
    servers = set()
    for launched in journal.read(Launched):
        reports[launched.label] += launched.reports()
        servers.add(launched.server)
    for around in journal.read(CodeRoots):
        for label, said in reports.items():
            hooked = (report for report in said if report["kind"] == "hooked")
            runtimes = sorted({f"{RUNTIMES[report['runtime']].title} {report['version']}" for report in hooked})
            watch = HookedProgram(server=label, runtimes=tuple(runtimes), foreign=foreign_files(said, around))
            if label in servers or watch.foreign:
                yield watch


def _tally(journal: Journal, fault: InjectedFault) -> Tally:
    ledger = fault.ledger(journal)
    calls = ledger.calls()
    missing = hint = None
    if fault.runtime:
        reports = HookReports(journal, fault)
        missing = reports.hook_missing(called=any(calls))
        if not missing and (lost := reports.lost()):
            journal.add(Caution(message=f"Calls of {fault.target} may have gone uncounted {lost}"))
    elif fault.on_system:
        missing = next((each.message for each in journal.read(Blindness) if each.cause == "kernel"), None)
    if not any(calls) and not missing:
        hint = reports.hint() if fault.runtime else _NO_ACCESS if fault.on_system else link_hint(journal, fault)
        if not calls and fault.step:
            steps = listed([repr(step.name) for step in journal.read(Step)], 9)
            hint = f"The scenario has no step {fault.step!r}. Its steps are {steps}."
        elif not calls:
            hint = "It is declared with armed=False, and the scenario never called run.arm()."
    elif fault.skip and fault.quota and max(calls, default=0) <= fault.skip and not missing:
        hint = f"skip={fault.skip} let every call pass."
    return Tally(
        target=fault.target,
        quota=fault.quota,
        calls=sum(calls),
        armings=tuple(map(ledger.firings, calls)),
        log=calls_of(journal, ledger),
        hook_missing=missing,
        hook_lost=bool(fault.runtime and missing and reports.lost()),
        hint=hint,
        others=fault.others,
        in_effect=fault.in_effect,
    )

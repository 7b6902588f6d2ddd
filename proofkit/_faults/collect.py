"""Turning what the hooks and ledgers hold into events, in the parent, once nothing of the cell runs any more."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from proofkit._evidence.events import Breakage, Caution, HookedProgram, Tally
from proofkit._evidence.journal import Journal
from proofkit._faults.absence import HookReports, link_hint
from proofkit._faults.calls import calls_of
from proofkit._faults.foreign import foreign_files
from proofkit._faults.records import CodeRoots, InjectedFault, InjectedTap, Launched
from proofkit._faults.runtimes import RUNTIMES
from proofkit._faults.taps import register, tapped_values


def collect(journal: Journal) -> None:
    for tap in journal.read(InjectedTap):
        register(journal, tap, tapped_values(journal, tap))
    for event in (*_breakages(journal), *_watches(journal)):
        journal.add(event)
    for fault in journal.read(InjectedFault):
        journal.add(_tally(journal, fault))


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
    if not any(calls) and not missing:
        hint = reports.hint() if fault.runtime else link_hint(journal, fault)
        if not calls:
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
        hint=hint,
        others=fault.others,
    )

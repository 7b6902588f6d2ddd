"""A lease's captures as an evidence folder, which is whole and ready to publish after each of them."""

from attrs import evolve, frozen

from proofkit._engine import plan
from proofkit._evidence import seal, store, unregistered
from proofkit._evidence.captures import Capture, Captures
from proofkit._evidence.events import PageEvent, View
from proofkit._evidence.folder import CAPTURES
from proofkit._evidence.journal import Journal
from proofkit._judge import judge
from proofkit._mcp.lease import Lease
from proofkit._report import write_report
from proofkit._report.content.captures import captures_section
from proofkit._report.document import pairs_in
from proofkit._report.pairs import MediaPair
from proofkit._secrets.redact import Redactor
from proofkit._secrets.secret import Secret

_LONGEST_EVENT = 2000


@frozen
class Kept:
    capture: Capture  # as it was sealed
    pairs: list[MediaPair]  # its comparisons with a capture of the other role
    warnings: list[str]


class CaptureFolder:
    def __init__(self, lease: Lease, journal: Journal) -> None:
        self._lease = lease
        self._journal = journal
        self._unsealed: list[Capture] = []
        for secret in lease.secrets:
            journal.add(secret)

    def notice(self, text: str) -> None:
        """Register the credentials in a text, such as ?token=…, so that stills mask them and sealing redacts them."""
        for find in unregistered.in_text("", text):
            self._journal.add(Secret(find.name, find.value))

    def add(self, capture: Capture) -> Kept:
        """All are sealed afresh, since an earlier capture may show a secret that only this one gave away."""
        self._unsealed.append(capture)
        for text in {event.text for event in self._journal.read(PageEvent)}:
            self.notice(text)
        out = self._lease.out
        paths = {self._lease.root: "{repository}", self._lease.scratch: "{run}", out: "{evidence}"}
        redactor = Redactor(set(self._journal.read(Secret)), paths)
        sealed = tuple(self._sealed(each, redactor) for each in self._unsealed)
        browser, _, version = list(self._journal.read(View))[-1].browser.partition(" ")
        store.write_captures(out, Captures(captures=sealed, versions=plan.versions() | {browser: version}))

        evidence = store.read(out)
        verdict = judge(evidence)
        store.write_verdict(out, verdict)
        warnings = write_report(out, evidence, verdict)
        if out not in self._lease.evidence:
            self._lease.evidence.append(out)
        own = {f"{CAPTURES}/{still.file}" for still in capture.stills}
        pairs = pairs_in(captures_section(evidence.captures or Captures(), out))
        compared = [pair for pair in pairs if pair.compared(out) and own & {pane.path for pane in pair.panes}]
        return Kept(sealed[-1], compared, warnings)

    def _sealed(self, capture: Capture, redactor: Redactor) -> Capture:
        folder = self._lease.out / CAPTURES
        for still in capture.stills:
            (folder / still.file).unlink(missing_ok=True)
        stills = tuple(seal.release(still, self._journal, folder, redactor) for still in capture.stills)
        redacted = redactor.record(evolve(capture, stills=stills, page_events=capture.page_events[: seal.MAX_EVENTS]))
        events = tuple(evolve(event, text=seal.clip(event.text, _LONGEST_EVENT)) for event in redacted.page_events)
        return evolve(redacted, page_events=events)

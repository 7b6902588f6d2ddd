"""capture_visual_evidence, and the evidence folder that is whole and ready to publish after each capture."""

import anyio
from attrs import evolve, frozen

from proofkit._engine import plan
from proofkit._errors import ProofkitError
from proofkit._evidence import seal, store
from proofkit._evidence.captures import Capture, Captures
from proofkit._evidence.events import Caution, PageEvent, Still, View
from proofkit._evidence.folder import CAPTURES
from proofkit._evidence.journal import Journal
from proofkit._judge import judge
from proofkit._mcp.answer import Answer, event_facts
from proofkit._mcp.arguments import CaptureVisualEvidence
from proofkit._mcp.browser.actions import VIEWPORTS, TakeStill
from proofkit._mcp.browser.remote import RemoteBrowser
from proofkit._mcp.progress import CallProgress
from proofkit._mcp.session import Allowance, McpSession
from proofkit._report import write_report
from proofkit._report.content.captures import captures_section
from proofkit._report.document import pairs_in
from proofkit._report.pairs import MediaPair
from proofkit._secrets import Redactor, Secret, secrets_in

ATTEMPTS = 10
_LONGEST_EVENT = 2000


class CaptureTool:
    def __init__(self, session: McpSession) -> None:
        self._session = session
        self._attempts = Allowance("capture attempts", ATTEMPTS)
        self._browser = RemoteBrowser(session, "captures", allow=session.options.allow)
        self._folder = CaptureFolder(session, self._browser.journal)
        self._in_turn = anyio.Lock()

    async def take(self, wanted: CaptureVisualEvidence, progress: CallProgress) -> Answer:
        async with progress.turn(self._in_turn, "capture"):
            number = self._attempts.spend()
            began = self._browser.journal.now()
            cautioned = len(list(self._browser.journal.read(Caution)))
            try:
                stills, notes = await self._take_stills(number, wanted, progress)
            except ProofkitError as error:
                events = [event for event in self._browser.news() if event.at >= began]
                return Answer(error=str(error), facts=event_facts(events) | {"attempts_left": self._attempts.left})
            except anyio.get_cancelled_exc_class():
                await self._browser.close()  # or its page would hold up the next capture, and be heard in it
                raise
            notes += [caution.message for caution in self._browser.journal.read(Caution)][cautioned:]
            capture = Capture(
                number=number,
                role=wanted.evidence_role,
                url=wanted.url,
                supplied_sha=wanted.source_commit_sha.lower(),
                stills=stills,
                page_events=tuple(event for event in self._browser.news() if event.at >= began),
            )
            return await anyio.to_thread.run_sync(self._keep, capture, notes)

    async def close(self) -> None:
        await self._browser.close()

    async def _take_stills(
        self, number: int, wanted: CaptureVisualEvidence, progress: CallProgress
    ) -> tuple[tuple[Still, ...], list[str]]:
        self._browser.require_reachable(wanted.url)
        self._folder.notice(wanted.url)
        stills: list[Still] = []
        notes: list[str] = []
        for viewport in VIEWPORTS:
            await progress.say(f"Taking the {viewport} still")
            request = TakeStill(
                name=f"{number}-{wanted.evidence_role}-{viewport}",
                url=wanted.url,
                viewport=viewport,
                wait_for=wanted.wait_for_selector,
                settle=wanted.settle_ms / 1000,
                mask=tuple(wanted.mask),
                full_page=wanted.full_page,
            )
            outcome = await self._browser.send(request)
            if not outcome.still:
                raise ProofkitError(f"The {viewport} capture failed. {outcome.error}")
            stills.append(evolve(outcome.still, name=viewport))
            notes += outcome.notes
        return tuple(stills), notes

    def _keep(self, capture: Capture, notes: list[str]) -> Answer:
        kept = self._folder.add(capture)
        out = self._session.out
        files = {still.name: out / CAPTURES / still.file for still in kept.capture.stills if not still.withheld}
        stills = [
            {"viewport": still.name, "width": still.width, "height": still.height}
            | (
                {"withheld": still.withheld}
                if still.withheld
                else {"path": str(files[still.name]), "sha256": still.sha256}
            )
            for still in kept.capture.stills
        ]
        comparisons = [
            {"viewport": pair.name, "path": str(out / pair.comparison), "identical": pair.identical}
            for pair in kept.pairs
        ]
        facts = {
            "evidence_role": capture.role,
            "supplied_sha": capture.supplied_sha,
            "stills": stills,
            "comparisons": comparisons,
            "notes": list(dict.fromkeys([*notes, *kept.warnings])),
            **event_facts(capture.page_events),
            "evidence": str(out),
            "report": str(out / "report.md"),
            "attempts_left": self._attempts.left,
        }
        return Answer(facts=facts, images=[file.read_bytes() for file in files.values()])


@frozen
class Kept:
    capture: Capture  # as it was sealed
    pairs: list[MediaPair]  # its comparisons with a capture of the other role
    warnings: list[str]


class CaptureFolder:
    def __init__(self, session: McpSession, journal: Journal) -> None:
        self._session = session
        self._journal = journal
        self._unsealed: list[Capture] = []
        for secret in session.secrets:
            journal.add(secret)

    def notice(self, text: str) -> None:
        """Register the credentials in a text, such as ?token=…, so that stills mask them and sealing redacts them."""
        self._journal.add_secrets(secrets_in(text))

    def add(self, capture: Capture) -> Kept:
        """All are sealed afresh, since an earlier capture may show a secret that only this one gave away."""
        self._unsealed.append(capture)
        for text in {event.text for event in self._journal.read(PageEvent)}:
            self.notice(text)
        out = self._session.out
        paths = {self._session.root: "{repository}", self._session.scratch: "{run}", out: "{evidence}"}
        redactor = Redactor(set(self._journal.read(Secret)), paths)
        sealed = tuple(self._sealed(each, redactor) for each in self._unsealed)
        browser, _, version = list(self._journal.read(View))[-1].browser.partition(" ")
        store.write_captures(out, Captures(captures=sealed, versions=plan.versions() | {browser: version}))

        evidence = store.read(out)
        verdict = judge(evidence)
        store.write_verdict(out, verdict)
        warnings = write_report(out, evidence, verdict)
        if out not in self._session.evidence:
            self._session.evidence.append(out)
        own = {f"{CAPTURES}/{still.file}" for still in capture.stills}
        pairs = pairs_in(captures_section(evidence.captures or Captures(), out))
        compared = [pair for pair in pairs if pair.compared(out) and own & {pane.path for pane in pair.panes}]
        return Kept(sealed[-1], compared, warnings)

    def _sealed(self, capture: Capture, redactor: Redactor) -> Capture:
        folder = self._session.out / CAPTURES
        for still in capture.stills:
            (folder / still.file).unlink(missing_ok=True)
        stills = tuple(seal.release(still, self._journal, folder, redactor) for still in capture.stills)
        redacted = redactor.record(evolve(capture, stills=stills, page_events=capture.page_events[: seal.MAX_EVENTS]))
        events = tuple(evolve(event, text=seal.clip(event.text, _LONGEST_EVENT)) for event in redacted.page_events)
        return evolve(redacted, page_events=events)

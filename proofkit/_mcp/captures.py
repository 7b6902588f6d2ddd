"""capture_visual_evidence."""

import anyio
from attrs import evolve

from proofkit._errors import ProofkitError
from proofkit._evidence.captures import Capture
from proofkit._evidence.events import Caution, Still
from proofkit._evidence.folder import CAPTURES
from proofkit._mcp.answer import Answer, event_facts
from proofkit._mcp.arguments import CaptureVisualEvidence
from proofkit._mcp.browser.actions import VIEWPORTS, Photograph
from proofkit._mcp.browser.remote import RemoteBrowser
from proofkit._mcp.capture_folder import CaptureFolder
from proofkit._mcp.lease import Allowance, Lease
from proofkit._mcp.progress import CallProgress

ATTEMPTS = 10


class CaptureTool:
    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._attempts = Allowance("capture attempts", ATTEMPTS)
        self._browser = RemoteBrowser(lease, "captures", allow=lease.terms.allow)
        self._album = CaptureFolder(lease, self._browser.journal)
        self._in_turn = anyio.Lock()

    async def take(self, wanted: CaptureVisualEvidence, progress: CallProgress) -> Answer:
        async with progress.turn(self._in_turn, "capture"):
            number = self._attempts.spend()
            began = self._browser.journal.now()
            cautioned = len(list(self._browser.journal.read(Caution)))
            try:
                stills, notes = await self._photograph(number, wanted, progress)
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

    async def _photograph(
        self, number: int, wanted: CaptureVisualEvidence, progress: CallProgress
    ) -> tuple[tuple[Still, ...], list[str]]:
        self._browser.require_reachable(wanted.url)
        self._album.notice(wanted.url)
        stills: list[Still] = []
        notes: list[str] = []
        for viewport in VIEWPORTS:
            await progress.say(f"Taking the {viewport} still")
            errand = Photograph(
                name=f"{number}-{wanted.evidence_role}-{viewport}",
                url=wanted.url,
                viewport=viewport,
                wait_for=wanted.wait_for_selector,
                settle=wanted.settle_ms / 1000,
                mask=tuple(wanted.mask),
                full_page=wanted.full_page,
            )
            outcome = await self._browser.send(errand)
            if not outcome.still:
                raise ProofkitError(f"The {viewport} capture failed. {outcome.error}")
            stills.append(evolve(outcome.still, name=viewport))
            notes += outcome.notes
        return tuple(stills), notes

    def _keep(self, capture: Capture, notes: list[str]) -> Answer:
        kept = self._album.add(capture)
        out = self._lease.out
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

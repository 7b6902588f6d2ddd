"""A verified evidence folder, and its report as text for GitHub."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self

from attrs import frozen

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence import store
from proofkit._evidence.folder import Evidence
from proofkit._evidence.verdict import Verdict
from proofkit._judge import judge
from proofkit._publish.storage.base import Storage, UploadJob
from proofkit._publish.uploads import Medium
from proofkit._report import escape
from proofkit._report.markdown import markdown, never
from proofkit._report.verify import verify


@frozen
class Publication:
    folder: Path
    evidence: Evidence
    verdict: Verdict
    runner_media: bool  # a test runner's screenshots and videos are shown too

    @classmethod
    def of(cls, folder: Path, *, runner_media: bool = False) -> Self:
        if problems := verify(folder):
            listed = "".join(f"\n  {problem}" for problem in problems)
            raise ProofkitError(
                f"{folder} does not verify, so nothing was published:{listed}\n"
                "Restore the folder, or run the proof again."
            )
        evidence, verdict = store.read(folder), store.read_verdict(folder)
        if evidence.sweep.shard if evidence.sweep else evidence.proofs and verdict.verdict is None:
            raise UsageError(
                f"{folder} is a part of a run and has no verdict yet. "
                "Merge the parts with `proofkit report DIR... --out MERGED`, and publish that."
            )
        if [proof.verdict for proof in verdict.proofs] != [proof.verdict for proof in judge(evidence).proofs]:
            raise ProofkitError(
                f"{folder} was judged by an earlier release, and this one rules otherwise, so nothing was published. "
                "Run `proofkit report` on the folder, and publish it again."
            )
        return cls(folder, evidence, verdict, runner_media)

    @property
    def subject(self) -> str:
        """What makes a later folder an update of this one. Gates and captures go along with the proofs."""
        if self.evidence.sweep:  # its proofs are its findings, which change
            return f"sweep: {self.evidence.sweep.scenario}"
        proofs = sorted(proof.plan.name for proof in self.evidence.proofs)
        return "\n".join(proofs or sorted({f"gate: {gate.command}" for gate in self.evidence.gates}) or ["captures:"])

    def notices(self, head: str) -> Iterator[str]:
        """What a reviewer must be told before taking this for evidence about the commit `head`."""
        commits = [*(proof.plan.head for proof in self.evidence.proofs), *(gate.head for gate in self.evidence.gates)]
        captures = self.evidence.captures.captures if self.evidence.captures else ()
        shas = [commit.sha for commit in commits] + [each.supplied_sha for each in captures if each.role == "after"]
        if others := sorted({sha[:7] for sha in shas if not head.startswith(sha.lower())}):
            yield f"This evidence is for {', '.join(others)}, but the pull request's head is now {head[:7]}."
        if any(commit.dirty or not commit.sha for commit in commits):
            yield "This evidence is for uncommitted files, which may differ from the pull request's head."

    def text(
        self, notices: Sequence[str], limit: int, url: Callable[[str], str], plays: Callable[[str], bool] = never
    ) -> str:
        opening = "".join(f"> [!WARNING]\n> {escape.text(notice)}\n\n" for notice in notices)
        left = limit - len(opening)
        return opening + markdown(
            self.evidence,
            self.verdict,
            folder=self.folder,
            url=url,
            plays=plays,
            limit=left,
            runner_media=self.runner_media,
        )

    def draft(self, limit: int, plays: Callable[[str], bool] = never) -> tuple[str, list[Medium]]:
        """The text with paths for links, and the media that it shows."""
        shown: dict[str, None] = {}
        text = self.text([], limit, lambda path: shown.setdefault(path) or path, plays)
        return text, [Medium.of(self.folder, path) for path in shown]

    def hosted(self, storage: Storage, job: UploadJob, notices: Sequence[str], limit: int) -> str:
        """The text, once the media that it shows are uploaded. Nothing else is."""
        links: dict[str, str] = {}
        missing: dict[str, None] = {}
        # What is shown depends on the upload: a video that could not be attached needs its GIF.
        while True:
            text = self.text(
                notices, limit, lambda path: links.get(path) or missing.setdefault(path) or "", storage.plays
            )
            if not missing:
                return text
            media = [Medium.of(self.folder, path) for path in missing]
            links.update(zip(missing, storage.store(media, job), strict=True))
            missing.clear()

"""GitHub's own attachments, the only links that play as video. What GitHub will not attach goes to the branch."""

import os
from collections.abc import Sequence
from urllib.parse import urlencode, urlsplit

from proofkit._publish import programs
from proofkit._publish.api import parsed
from proofkit._publish.destination import GitHubTarget
from proofkit._publish.storage.base import Storage, UploadJob, is_link
from proofkit._publish.storage.branch import BRANCH, Branch
from proofkit._publish.uploads import Medium

_LARGEST_ON_ANY_PLAN = 10 * 2**20


class Attach(Storage):
    def __init__(self) -> None:
        self._possible = True
        self._on_the_branch: set[str] = set()

    def describe(self, medium: Medium, destination: GitHubTarget) -> str:
        return f"as an attachment of {destination.repository}, or failing that to its branch {BRANCH}"

    def plays(self, path: str) -> bool:
        return path not in self._on_the_branch

    def store(self, media: Sequence[Medium], job: UploadJob) -> list[str]:
        links = {medium: self._attach(medium, job) for medium in media}
        if rest := [medium for medium, link in links.items() if not link]:
            self._on_the_branch.update(medium.path for medium in rest)
            links |= zip(rest, Branch().store(rest, job), strict=True)
        return [links[medium] or "" for medium in media]

    def _attach(self, medium: Medium, job: UploadJob) -> str | None:
        place = f"attachments {job.pull.repository_url}"
        if (known := job.uploads.get(place, medium)) or not self._possible or medium.path in self._on_the_branch:
            return known
        outcome = _upload(medium, job)
        answer = parsed(outcome.output)
        if isinstance(answer, dict) and is_link(url := str(answer.get("url"))):
            job.uploads.link(place, medium, url)
            return url
        self._possible = medium.size > _LARGEST_ON_ANY_PLAN  # then the file was the trouble, and others may do
        reason = job.api.redact(outcome.failure or "gh gave no link")
        job.listener.warn(
            f"Could not attach {medium.path} ({reason}). Falling back to the branch {BRANCH}, "
            "where a video shows as a GIF that links to it."
        )
        return None


def upload_url(api_url: str) -> str:
    scheme, host, *_ = urlsplit(api_url)
    root = host.replace("api.", "uploads.", 1) if host.startswith("api.") else f"{host}/api/uploads"
    return f"{scheme}://{root}/user-attachments/assets"


def _upload(medium: Medium, job: UploadJob) -> programs.ProgramResult:
    """The request that `gh pr comment --attach` makes. That command itself can edit only the last comment."""
    query = urlencode(
        {"name": medium.key, "content_type": medium.content_type, "repository_id": job.pull.repository_id}
    )
    command = ["gh", "api", f"{upload_url(job.api.url)}?{query}", "--method", "POST", "--input", str(medium.file)]
    headers = ["--header", "Content-Type: application/octet-stream", "--header", "Accept: application/vnd.github+json"]
    env = {**os.environ, **dict.fromkeys(programs.TOKEN_VARIABLES, job.api.token)}
    return programs.run([*command, *headers], env=env, timeout=600)

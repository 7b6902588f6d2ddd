"""From an evidence folder to a pull request: verify, upload the media, keep one comment up to date."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._publish import comment, summary
from proofkit._publish.api import Api, Listener, Refused
from proofkit._publish.destination import GitHubTarget, find_token, read_pull
from proofkit._publish.publication import Publication
from proofkit._publish.storage.base import Storage, UploadFailed, UploadJob
from proofkit._publish.uploads import Uploads
from proofkit._report.markdown import COMMENT_LIMIT

_SHORTEST_COMMENT = 2_000
_READ_ONLY = (
    "No comment was posted, because the token is read-only. A fork's pull request always gets such a token; "
    "any other needs the permissions contents: write and pull-requests: write."
)
_NO_KEYS = (
    "No comment was posted, because the media could not be uploaded. "
    "A job for a fork or for Dependabot is not given the repository's secrets."
)


@frozen(kw_only=True)
class PublishOptions:
    storage: Storage
    name: str | None = None  # of the comment; by default the proofs' names tell it from others
    summary: bool = False  # the job summary is written too


def publish(
    publication: Publication, destination: GitHubTarget, options: PublishOptions, listener: Listener
) -> str | None:
    """The comment's address, or None if the job lacks the rights and the job summary has the report instead."""
    with closing(Api(destination.api_url, find_token(destination), listener)) as api:
        job = UploadJob(api, read_pull(api, destination), Uploads(publication.folder, listener), listener)
        return _publish(publication, job, options)


def _publish(publication: Publication, job: UploadJob, options: PublishOptions) -> str | None:
    listener = job.listener
    notices = list(publication.notices(job.pull.head))
    for notice in notices:
        listener.warn(notice)
    text = partial(publication.hosted, options.storage, job, notices)
    try:
        address = _post(job, comment.marker(options.name or publication.subject), text)
    except ProofkitError as error:
        if summary.available() and (excuse := _excuse(error, job)):
            listener.say(str(error))
            listener.warn(f"{excuse} The report is in the job summary instead.")
            summary.write(partial(summary.unhosted, publication, [excuse, *notices]), listener)
            return None
        if options.summary:
            summary.write(partial(summary.unhosted, publication, notices), listener)
        if job.uploads.any:
            raise ProofkitError(f"{error}\nWhat was uploaded is kept: publishing again sends only the rest.") from None
        raise
    if options.summary:
        summary.write(text, listener)
    return address


def preview(publication: Publication, destination: GitHubTarget, options: PublishOptions) -> Iterator[str]:
    """What `publish` would send, and where."""
    marker = comment.marker(options.name or publication.subject)
    text, media = publication.draft(COMMENT_LIMIT - len(marker), options.storage.plays)
    for medium in media:
        yield f"Would upload {medium.path} ({medium.size:,} bytes) {options.storage.describe(medium, destination)}"
    yield f"Would keep this comment on {destination}, through {destination.api_url}:\n\n{marker}{text}"


def summarise(publication: Publication, listener: Listener) -> None:
    """Write the job summary alone. It needs no token and sends nothing."""
    summary.write(partial(summary.unhosted, publication, []), listener)


def _excuse(error: ProofkitError, job: UploadJob) -> str | None:
    """Why this job could not have published, if that is no fault."""
    if isinstance(error, UploadFailed) and os.environ.get("GITHUB_EVENT_NAME") == "pull_request":
        return _NO_KEYS if job.pull.from_fork or os.environ.get("GITHUB_ACTOR") == "dependabot[bot]" else None
    return _READ_ONLY if isinstance(error, Refused) and error.read_only else None


def _post(job: UploadJob, marker: str, text: Callable[[int], str]) -> str:
    """GitHub documents no limit on a comment's length, so a refusal for it is answered with a shorter comment."""
    limit = COMMENT_LIMIT - len(marker)
    while True:
        body = text(limit)
        try:
            return comment.keep(job.api, job.pull, marker, body)
        except Refused as refusal:
            limit = len(body) * 2 // 3
            if not refusal.too_long or limit < _SHORTEST_COMMENT:
                raise

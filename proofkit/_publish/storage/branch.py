"""An orphan branch of the same repository. Links name a commit, so they stay true as the branch grows."""

import base64
import random
import time
from collections.abc import Sequence

from proofkit._errors import ProofkitError
from proofkit._publish.api import Refused, member
from proofkit._publish.destination import GitHubTarget
from proofkit._publish.storage.base import Storage, UploadJob
from proofkit._publish.uploads import Medium

BRANCH = "proofkit-evidence"

_RACES = 6
_LARGEST_BLOB = 35 * 2**20


class Branch(Storage):
    def describe(self, medium: Medium, destination: GitHubTarget) -> str:
        return f"to the branch {BRANCH} of {destination.repository}, as {_path(destination.number, medium)}"

    def store(self, media: Sequence[Medium], job: UploadJob) -> list[str]:
        place = f"branch {job.pull.repository_url}"
        tip = _tip(job)
        # Only a link to the tip is known to hold, since the branch may have been deleted and begun again.
        if not tip or any(job.uploads.get(place, medium) != _link(job, tip, medium) for medium in media):
            tip = _commit(job, media, tip)
            for medium in media:
                job.uploads.link(place, medium, _link(job, tip, medium))
        return [_link(job, tip, medium) for medium in media]


def _path(number: int, medium: Medium) -> str:
    return f"pr-{number}/{medium.key}"


def _link(job: UploadJob, commit: str, medium: Medium) -> str:
    """Unlike a raw.githubusercontent.com link, this one opens for whoever may read a private repository."""
    return f"{job.pull.repository_url}/blob/{commit}/{_path(job.pull.number, medium)}?raw=true"


def _commit(job: UploadJob, media: Sequence[Medium], tip: str | None) -> str:
    """A commit of the branch that holds the media. It is never forced: other comments link to what is there."""
    git = f"{job.pull.repository_path}/git"
    # No "#": GitHub would list each of these commits in the pull request's timeline.
    message = f"Add evidence for pull request {job.pull.number} [skip ci]"
    for race in range(_RACES):
        base = tip and member(job.api.send("GET", f"{git}/commits/{tip}"), str, "tree", "sha")
        tree = _tree(job, media, base)
        if tip and tree == base:
            return tip
        commit = _create(job, "commits", message=message, tree=tree, parents=[tip] if tip else [])
        try:
            if tip:
                job.api.send("PATCH", f"{git}/refs/heads/{BRANCH}", {"sha": commit, "force": False})
            else:
                job.api.send("POST", f"{git}/refs", {"ref": f"refs/heads/{BRANCH}", "sha": commit})
            return commit
        except Refused as refusal:
            if refusal.status not in (409, 422):
                raise
            lost = refusal
        time.sleep(random.uniform(0, race))
        tip = _tip(job)
    raise ProofkitError(f"{lost}\nPublish again. If a rule protects the branch {BRANCH}, exempt it.")


def _tree(job: UploadJob, media: Sequence[Medium], base: str | None) -> str:
    place = f"blobs {job.pull.repository_url}"
    remembered = any(job.uploads.get(place, medium) for medium in media)
    blobs = {_path(job.pull.number, each): job.uploads.get(place, each) or _blob(job, place, each) for each in media}
    entries = [{"path": path, "mode": "100644", "type": "blob", "sha": sha} for path, sha in blobs.items()]
    try:
        return _create(job, "trees", tree=entries, **({"base_tree": base} if base else {}))
    except Refused as refusal:
        if not (refusal.status == 422 and remembered):
            raise
    job.uploads.forget(place)  # GitHub has since collected a blob that no commit held
    return _tree(job, media, base)


def _blob(job: UploadJob, place: str, medium: Medium) -> str:
    if medium.size > _LARGEST_BLOB:
        raise ProofkitError(
            f"{medium.path} is over 35 MB, more than GitHub's API takes for a branch. "
            "Record less, or use --storage s3://BUCKET/PREFIX."
        )
    sha = _create(job, "blobs", content=base64.b64encode(medium.file.read_bytes()).decode(), encoding="base64")
    job.uploads.add(place, medium, sha)
    return sha


def _tip(job: UploadJob) -> str | None:
    try:
        ref = job.api.send("GET", f"{job.pull.repository_path}/git/ref/heads/{BRANCH}")
    except Refused as refusal:
        if refusal.status == 404:
            return None
        raise
    return str(member(ref, str, "object", "sha"))


def _create(job: UploadJob, kind: str, **body: object) -> str:
    return str(member(job.api.send("POST", f"{job.pull.repository_path}/git/{kind}", body), str, "sha"))

"""What a CI service says about the pull request that it is testing."""

import contextlib
import json
import os
from pathlib import Path

from attrs import frozen

from proofkit._builds.git import Git

_TARGET_BRANCH = (
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",  # GitLab
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",  # Azure Pipelines
    "CHANGE_TARGET",  # Jenkins
)


@frozen
class TrialMerge:
    """The commit that a service makes, and checks out, to test a pull request as if it were merged."""

    target: str
    head: str


def target_branch() -> str | None:
    named = next(filter(None, map(os.environ.get, _TARGET_BRANCH)), None) or _event("base", "ref")
    return named and named.removeprefix("refs/heads/")


def trial_merge(git: Git, *, detached: bool) -> TrialMerge | None:
    named = {_event("head", "sha"), os.environ.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")} - {None}
    if not (named or detached):
        return None
    # Read from the object itself: in a shallow clone, HEAD^2 does not resolve.
    headers, _, message = (git.ask("cat-file", "commit", "HEAD") or "").partition("\n\n")
    parents = [line.removeprefix("parent ") for line in headers.split("\n") if line.startswith("parent ")]
    if len(parents) != 2:
        return None
    target, head = parents
    by_github = detached and message.strip() == f"Merge {head} into {target}"
    return TrialMerge(target, head) if head in named or by_github else None


def _event(side: str, member: str) -> str | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        value = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"][side][member]
        return value if isinstance(value, str) else None
    return None

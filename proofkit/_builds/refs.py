"""From the names that users give to commits, asking the remotes for what the clone does not know."""

import re

from attrs import frozen

from proofkit._builds import pull_request
from proofkit._builds.git import Git
from proofkit._builds.remote import Unreachable
from proofkit._builds.repository import Repository
from proofkit._errors import ProofkitError, UsageError
from proofkit._scenario import require

_USUAL_BRANCHES = ("main", "master", "trunk")
_STEPS = re.compile(r"([~^]\d*)+$")


@frozen
class TargetBranch:
    """The branch that a change is to be merged into."""

    name: str
    tips: tuple[str, ...]  # a branch and its counterpart on a remote may differ, and either may be the stale one


def commit(repository: Repository, option: str, ref: str) -> str:
    git = Git(repository.work)
    if found := git.commit(ref) or _tracked(repository, ref):
        return found
    if ref == "HEAD":
        raise UsageError(f"{repository.work} has no commit yet. Commit the app first.")
    try:
        if found := _beyond_the_clone(repository, ref):
            return found
        asked = ""
    except Unreachable as refusal:
        asked = f"\nAsking the remotes did not help ({refusal})."
    known = git("for-each-ref", "--format=%(refname:short)").splitlines()
    remedy = require.near_matches(ref, known) or " Name a branch, a tag or a commit."
    raise UsageError(f"{option} {ref!r} is not a commit of {repository.work}.{remedy}{asked}")


def named_target(repository: Repository, branch: str, head: str) -> TargetBranch:
    tips = {tip for tip in (Git(repository.work).commit(branch), _tracked(repository, branch)) if tip}
    return TargetBranch(branch, tuple(sorted(tips - {head} or tips)) or (commit(repository, "--against", branch),))


def default_target(repository: Repository) -> TargetBranch:
    try:
        target = _pull_requests_target(repository) or _known_default(repository) or _remotes_default(repository)
    except Unreachable as refusal:
        raise ProofkitError(
            f"This clone does not hold the branch to compare with, and asking for it failed ({refusal}).\n"
            "Fetch that branch, or pass --against BRANCH or --base REF."
        ) from None
    if target is None:
        raise UsageError(
            f"Cannot tell the default branch of {repository.work}: no remote names one, and there is no "
            f"{', '.join(_USUAL_BRANCHES[:-1])} or {_USUAL_BRANCHES[-1]}. Pass --against BRANCH or --base REF."
        )
    return target


def merge_base(repository: Repository, head: str, target: TargetBranch) -> str:
    tips = [head, *target.tips]
    found, lacking = _merge_base(repository, tips)
    if lacking:
        try:
            repository.obtain(lacking, lambda: not _merge_base(repository, tips)[1])
        except Unreachable as refusal:
            raise ProofkitError(
                f"This clone has too little history to find the merge-base with {target.name}, and fetching more "
                f"failed ({refusal}).\nRun `git fetch --unshallow` (in GitHub Actions, check out with "
                "`fetch-depth: 0`), or pass --base REF."
            ) from None
        found, _ = _merge_base(repository, tips)
    if found is None:
        raise UsageError(f"{head[:7]} and {target.name} share no history. Pass --against BRANCH or --base REF.")
    return found


def _merge_base(repository: Repository, tips: list[str]) -> tuple[str | None, list[str]]:
    """The merge-base as far as the history goes, and the commits whose history could still change the answer."""
    with repository.view() as git:
        if absent := sorted(set(tips) - git.present(tips)):
            return None, absent
        found = git.ask("merge-base", *tips)
        if not repository.shallow:
            return found, []
        # Git answers from what it has. Behind a cut in the history there may be a newer common commit.
        since = git("rev-list", *tips, *([f"^{found}"] if found else [])).split()
        cuts = repository.shallow.intersection(since)
        return found, sorted(cut for cut in cuts if "\nparent " in git("cat-file", "commit", cut).partition("\n\n")[0])


def _pull_requests_target(repository: Repository) -> TargetBranch | None:
    branch = pull_request.target_branch()
    if branch is None:
        return None
    local = Git(repository.work).commit(f"refs/heads/{branch}")
    tip = _tracked(repository, branch) or local or _on_a_remote(repository, branch)
    # With no such branch anywhere, the job's pull request belongs to some other repository.
    return TargetBranch(branch, (tip,)) if tip else None


def _known_default(repository: Repository) -> TargetBranch | None:
    git = Git(repository.work)
    places = [f"refs/remotes/{remote.name}/" for remote in repository.remotes]
    heads = [git.ask("symbolic-ref", "--quiet", f"{place}HEAD") for place in places]
    usual = [place + branch for branch in _USUAL_BRANCHES for place in (*places, "refs/heads/")]
    wanted = [ref for ref in (*heads, *usual) if ref]
    tips = dict(line.split() for line in git("for-each-ref", "--format=%(refname) %(objectname)", *wanted).splitlines())
    return next((TargetBranch(ref.split("/", 2)[2], (tips[ref],)) for ref in wanted if ref in tips), None)


def _remotes_default(repository: Repository) -> TargetBranch | None:
    for remote in repository.remotes:
        # A remote's HEAD may name a branch that nobody pushed.
        usual = [f"refs/heads/{branch}" for branch in _USUAL_BRANCHES]
        listed = remote.refs("HEAD", *usual)
        named = [listed.get("HEAD", ""), *(ref for ref in usual if ref in listed)]
        if ref := next((each for each in named if each.startswith("refs/heads/")), None):
            branch = ref.removeprefix("refs/heads/")
            if tip := _tracked(repository, branch) or _on_a_remote(repository, branch):
                return TargetBranch(f"{remote.name}/{branch}", (tip,))
    return None


def _tracked(repository: Repository, branch: str) -> str | None:
    tips = (Git(repository.work).commit(f"refs/remotes/{remote.name}/{branch}") for remote in repository.remotes)
    return next(filter(None, tips), None)


def _on_a_remote(repository: Repository, name: str) -> str | None:
    for remote in repository.remotes:
        short = name.removeprefix(f"{remote.name}/")
        spellings = [f"refs/heads/{short}", f"refs/tags/{short}^{{}}", f"refs/tags/{short}", f"refs/{short}", short]
        listed = remote.refs(*spellings)
        if tip := next((listed[ref] for ref in spellings if ref in listed and ref != "HEAD"), None):
            repository.complete(tip)
            return tip
    return None


def _beyond_the_clone(repository: Repository, ref: str) -> str | None:
    """A branch that was not cloned, a commit that was not fetched, or a step past a shallow clone's last commit."""
    stem = _STEPS.sub("", ref)
    if not repository.remotes or not stem or stem.startswith("-"):
        return None
    start = Git(repository.work).commit(stem) or _tracked(repository, stem) or _on_a_remote(repository, stem)
    if not (start or re.fullmatch(r"[0-9a-f]{7,64}", stem)):
        return None

    def look() -> str | None:
        with repository.view() as git:
            return git.commit((start or stem) + ref.removeprefix(stem))

    if not look() and (repository.shallow or not start):
        whole_id = not start and len(stem) in (40, 64)
        repository.obtain([stem] if whole_id else sorted(repository.shallow), lambda: bool(look()))
    return look()

"""From the names that users give to commits, asking the remotes for what the clone does not know."""

import re

from attrs import frozen

from proofkit._builds import pull_request
from proofkit._builds.git import Git
from proofkit._builds.remote import RemoteFailed
from proofkit._builds.repository import Repository
from proofkit._errors import ProofkitError, UsageError
from proofkit._scenario import require

_MAIN_BRANCHES = ("main", "master", "trunk")
_MOST_COMMITS = 1000  # of head, that other branches are searched for
_FETCHED = re.compile(r"(?m)^(\w+)\t[\w-]*\t(?:branch '([^']+)' of )?\S+$")
_STEPS = re.compile(r"([~^]\d*)+$")


@frozen
class TargetBranch:
    """The branch that a change is to be merged into."""

    tips: dict[str, str]  # by name; the copies of a branch may differ, and any of them may be the stale one

    @property
    def name(self) -> str:
        return next(iter(self.tips))


def commit(repository: Repository, option: str, ref: str) -> str:
    if ref == "HEAD" and repository.current_branch:
        return repository.current_branch.tip
    git = Git(repository.work)
    if found := git.commit(ref) or _tracked(repository, ref):
        return found
    if ref == "HEAD":
        raise UsageError(f"{repository.work} has no commit yet. Commit the app first.")
    try:
        if found := _beyond_the_clone(repository, ref):
            return found
        asked = ""
    except RemoteFailed as refusal:
        asked = f"\nAsking the remotes did not help ({refusal})."
    known = git("for-each-ref", "--format=%(refname:short)").splitlines()
    remedy = require.near_matches(ref, known) or " Name a branch, a tag or a commit."
    raise UsageError(f"{option} {ref!r} is not a commit of {repository.work}.{remedy}{asked}")


def named_target(repository: Repository, branch: str, head: str) -> TargetBranch:
    tips = {branch: tip} if (tip := Git(repository.work).commit(branch)) else {}
    tips |= _tracked_tips(repository, branch)
    others = {name: tip for name, tip in tips.items() if tip != head}
    return TargetBranch(others or tips or {branch: commit(repository, "--against", branch)})


def default_target(repository: Repository, head: str) -> TargetBranch:
    try:
        target = _pull_requests_target(repository) or _known_default(repository, head) or _remotes_default(repository)
    except RemoteFailed as refusal:
        raise ProofkitError(
            f"This clone does not hold the branch to compare with, and asking for it failed ({refusal}).\n"
            "Fetch that branch, or pass --against BRANCH or --base REF."
        ) from None
    if target is None:
        raise UsageError(
            f"Cannot tell the default branch of {repository.work}: no remote names one, and there is no "
            f"{', '.join(_MAIN_BRANCHES[:-1])} or {_MAIN_BRANCHES[-1]}. Pass --against BRANCH or --base REF."
        )
    return target


def merge_base(repository: Repository, head: str, target: TargetBranch) -> tuple[str, str]:
    """The newest commit that head shares with any copy of the branch, and the name of that copy."""
    tips = [head, *dict.fromkeys(target.tips.values())]
    found, lacking = _merge_base(repository, tips)
    if lacking:
        try:
            repository.obtain(lacking, lambda: not _merge_base(repository, tips)[1])
        except RemoteFailed as refusal:
            raise ProofkitError(
                f"This clone has too little history to find the merge-base with {target.name}, and fetching more "
                f"failed ({refusal}).\nRun `git fetch --unshallow` (in GitHub Actions, check out with "
                "`fetch-depth: 2147483647`), or pass --base REF."
            ) from None
        found, _ = _merge_base(repository, tips)
    if found is None:
        raise UsageError(f"{head[:7]} and {target.name} share no history. Pass --against BRANCH or --base REF.")
    if len(tips) == 2:
        return found, target.name
    with repository.view() as git:
        having = (name for name, tip in target.tips.items() if _contains(git, tip, found))
        return found, next(having, target.name)


def stacked_on(repository: Repository, base: str, head: str, target: TargetBranch, *, dirty: bool) -> list[str]:
    """The other branches that share some of head's commits since base. Those may be somebody else's work."""
    own = {branch.name for branch in repository.branches.values() if branch.tip == head and not dirty}
    own |= {current.name} if (current := repository.current_branch) and current.tip == head else set()
    others = {
        ref: branch
        for ref, branch in repository.branches.items()
        if not (branch.name in own or branch.points_to or str(branch) in target.tips)
    }
    if not others:
        return []
    with repository.view() as git:
        commits = git("rev-list", f"--max-count={_MOST_COMMITS}", head, f"^{base}").split()
    if not (commits := [each for each in commits if dirty or each != head]):
        return []
    if not (sharing := [others[ref] for ref in _containing(repository, commits) if ref in others]):
        return []
    # A branch that goes on from head is head's own, or is stacked on it; and so are that branch's earlier pushes.
    later = {others[ref].name for ref in _containing(repository, [head]) if ref in others and others[ref].tip != head}
    return list(dict.fromkeys(str(branch) for branch in sharing if branch.name not in later))


def _containing(repository: Repository, commits: list[str]) -> list[str]:
    """The refs of the branches that hold any of the commits, the latest first."""
    git = Git(repository.work)
    wanted = [f"--contains={commit}" for commit in (git.present(commits) if repository.shallow else commits)]
    options = ("--format=%(refname)", "--sort=-committerdate", *wanted, "refs/heads", "refs/remotes")
    return (git.ask("for-each-ref", *options) or "").split() if wanted else []


def _contains(git: Git, tip: str, commit: str) -> bool:
    return tip == commit or git.ask("merge-base", "--is-ancestor", commit, tip) is not None


def _merge_base(repository: Repository, tips: list[str]) -> tuple[str | None, list[str]]:
    """The merge-base as far as the history goes, and the commits whose history could still change the answer."""
    with repository.view() as git:
        found = git.ask("merge-base", *tips)
        if not found and (absent := sorted(set(tips) - git.present(tips))):
            return None, absent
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
    if tips := _tracked_tips(repository, branch):
        return TargetBranch({branch: tips.pop(next(iter(tips))), **tips})
    local = repository.branches.get(f"refs/heads/{branch}")
    tip = local.tip if local else _on_a_remote(repository, branch)
    # With no such branch anywhere, the job's pull request belongs to some other repository.
    return TargetBranch({branch: tip}) if tip else None


def _known_default(repository: Repository, head: str) -> TargetBranch | None:
    """In a fork, origin's default branch is often behind upstream's, the local one, or what a `git pull URL` got."""
    branches = repository.branches.values()
    names = [branch.points_to for branch in branches if branch.points_to]
    names = names or [name for name in _MAIN_BRANCHES if any(branch.name == name for branch in branches)][:1]
    undeclared = {remote.name for remote in repository.remotes} - {each.remote for each in branches if each.points_to}
    tips = {
        str(branch): branch.tip
        for branch in branches
        if branch.remote and (branch.name in names or (branch.remote in undeclared and branch.name in _MAIN_BRANCHES))
    }
    local = {branch.name: branch.tip for branch in branches if not branch.remote and branch.name in names}
    for name, tip in (local | _last_fetched(repository, names)).items():
        # If the change was committed on the local branch, that says nothing about where it began.
        if not tips or (tip not in tips.values() and not _contains(Git(repository.work), tip, head)):
            tips[name] = tip
    return TargetBranch(tips) if tips else None


def _last_fetched(repository: Repository, names: list[str]) -> dict[str, str]:
    file = repository.git_dirs[0] / "FETCH_HEAD"
    lines = _FETCHED.findall(file.read_text(errors="replace")) if file.is_file() else []
    tips = [tip for tip, name in lines if name in names or not name][:1]
    is_new = tips and all(branch.tip != tips[0] for branch in repository.branches.values())
    return {"FETCH_HEAD": tips[0]} if is_new and Git(repository.work).present(tips) else {}


def _remotes_default(repository: Repository) -> TargetBranch | None:
    for remote in repository.remotes:
        # A remote's HEAD may name a branch that nobody pushed.
        defaults = [f"refs/heads/{branch}" for branch in _MAIN_BRANCHES]
        listed = remote.refs("HEAD", *defaults)
        named = [listed.get("HEAD", ""), *(ref for ref in defaults if ref in listed)]
        if ref := next((each for each in named if each.startswith("refs/heads/")), None):
            branch = ref.removeprefix("refs/heads/")
            if tip := _tracked(repository, branch) or _on_a_remote(repository, branch):
                return TargetBranch({f"{remote.name}/{branch}": tip})
    return None


def _tracked_tips(repository: Repository, name: str) -> dict[str, str]:
    """The tips that the clone knows of the remotes' branches of this name."""
    return {str(each): each.tip for each in repository.branches.values() if each.remote and each.name == name}


def _tracked(repository: Repository, branch: str) -> str | None:
    return next(iter(_tracked_tips(repository, branch).values()), None)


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

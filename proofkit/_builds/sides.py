"""Deciding once what base and head are."""

from collections.abc import Collection, Iterator
from pathlib import Path

from attrs import evolve, frozen

from proofkit._builds import pull_request, refs, working_tree
from proofkit._builds.git import Git, repository_root
from proofkit._builds.remote import RemoteFailed
from proofkit._builds.repository import Repository
from proofkit._builds.source import Revision, Source, Supplied
from proofkit._cache import cache_dir
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.plan import Commit
from proofkit._scenario.settings import OWN_FILE
from proofkit._words import listed


@frozen(kw_only=True)
class Sides:
    root: Path
    base: Source
    head: Source
    warnings: tuple[str, ...] = ()


def resolve(
    repo: Path,
    *,
    head: str | None = None,
    base: str | None = None,
    against: str | None = None,
    dirty: bool = False,
    head_dir: Path | None = None,
    base_dir: Path | None = None,
    not_app: Collection[Path] = (),
) -> Sides:
    """`not_app` are files and folders, such as the scenario's, whose uncommitted state is no change to the app."""
    _require_one("head", {"--head": head, "--dirty": dirty or None, "--head-dir": head_dir})
    _require_one("base", {"--base": base, "--against": against, "--base-dir": base_dir})
    apart = tuple(path.resolve() for path in (*not_app, head_dir, base_dir, cache_dir()) if path)
    if head_dir and base_dir:
        root = _enclosing_root(repo) or repo.resolve()
        return Sides(root=root, base=_supplied(base_dir, root, apart), head=_supplied(head_dir, root, apart))

    root = repository_root(repo)
    if cache_dir().is_relative_to(root):
        raise UsageError(
            f"The cache, {cache_dir()}, is inside the repository, so a checkout there would load the repository's own "
            "node_modules and settings. Set PROOFKIT_CACHE_DIR to a folder outside it."
        )
    apart += (root / OWN_FILE,)  # the settings are read from the working tree, and are no part of the app
    repository = Repository.open(root)
    merge = None
    if not (head or head_dir or dirty):
        merge = pull_request.trial_merge(Git(root), detached=not repository.current_branch)
    if head_dir:
        head_side = _supplied(head_dir, root, apart)
        if isinstance(head_side.origin, Supplied):
            repository.include(*head_side.origin.revision.repository.git_dirs)
    elif dirty:
        head_side = _working_tree(repository, _inside(root, apart))
    else:
        head_side = _committed(repository, merge.head if merge else _named(repository, "--head", head), head or "HEAD")

    warnings = [] if head_dir or dirty else list(_left_out(repository, head_side, head, _inside(root, apart)))
    if base_dir:
        base_side = _supplied(base_dir, root, apart)
    elif base:
        base_side = _committed(repository, _named(repository, "--base", base), base)
    else:
        base_side = _fork_point(repository, head_side.commit, against, merge)
        if (base_side.commit.sha, base_side.commit.tree) == (head_side.commit.sha, head_side.commit.tree):
            lacks = f"Head has no commit that {base_side.commit.ref} lacks, so base is the same commit."
            warnings.append(f"{lacks} Pass --base REF or --dirty.")
    return Sides(root=root, base=base_side, head=head_side, warnings=tuple(warnings))


def _require_one(side: str, options: dict[str, object]) -> None:
    given = [option for option, value in options.items() if value is not None]
    if len(given) > 1:
        raise UsageError(f"{' and '.join(given)} each say what {side} is. Pass only one of them.")
    if given and options[given[0]] == "":
        raise UsageError(f"{given[0]} is empty. Name a branch, a tag or a commit, or leave the option out.")


def _named(repository: Repository, option: str, ref: str | None) -> str:
    return refs.commit(repository, option, ref or "HEAD")


def _committed(repository: Repository, sha: str, ref: str) -> Source:
    """A commit that the clone lacks, as it may lack the parents of a trial merge, is fetched."""
    if not (commit := _describe(repository, sha, ref)):
        try:
            repository.complete(sha)
        except RemoteFailed as refusal:
            raise ProofkitError(
                f"This clone does not hold the commit {sha}, and fetching it failed ({refusal}).\n"
                "Fetch it; in GitHub Actions, check out with `fetch-depth: 2147483647`."
            ) from None
        return _committed(repository, sha, ref)
    return Source(commit=commit, root=repository.work, origin=Revision(repository, sha))


def _describe(repository: Repository, sha: str, ref: str) -> Commit | None:
    with repository.view() as git:
        described = git.raw(
            "rev-list", "--no-walk", "--ignore-missing", "--encoding=UTF-8", "--format=%T %s", sha, "--"
        )
    if not described:
        return None
    tree, _, subject = described.decode(errors="replace").split("\n")[1].partition(" ")
    return Commit(sha=sha, tree=tree, ref=ref, subject=subject)


def _working_tree(repository: Repository, not_app: Collection[Path]) -> Source:
    committed = _committed(repository, _named(repository, "--head", None), "HEAD").commit
    now = _committed(repository, working_tree.snapshot(repository, not_app), "HEAD")
    return evolve(now, commit=evolve(committed, tree=now.commit.tree, dirty=now.commit.tree != committed.tree))


def _supplied(given: Path, root: Path, apart: Collection[Path]) -> Source:
    if not given.is_dir():
        raise UsageError(
            f"{given} is not a folder. --base-dir and --head-dir each take a checkout that you have built."
        )
    folder = given.resolve()
    top, git = _enclosing_root(folder), Git(folder)
    not_app = _inside(folder, apart)
    # An unpacked archive may lie inside some repository whose commit says nothing about it.
    if top and git.ask("ls-tree", "HEAD"):
        repository = Repository.open(top)
        found = _working_tree(repository, not_app)
        commit = evolve(found.commit, ref=git.ask("symbolic-ref", "--quiet", "--short", "HEAD") or "HEAD")
        if folder != top:
            with repository.view() as view:
                tree = view("rev-parse", f"{commit.tree}:{folder.relative_to(top)}")
            commit = evolve(commit, tree=tree, dirty=tree != git("rev-parse", "HEAD:./"))
    else:
        repository = Repository(folder, "sha1")
        found = _committed(repository, working_tree.snapshot_folder(repository, not_app), "")
        commit = Commit(sha="", tree=found.commit.tree, ref=folder.name)
    return Source(commit=evolve(commit, supplied=True), root=root, origin=Supplied(folder, found.revision, not_app))


def _fork_point(
    repository: Repository, head: Commit, against: str | None, merge: pull_request.TrialMerge | None
) -> Source:
    if not head.sha:
        raise UsageError("--head-dir is not a git checkout, so it has no merge-base. Add --base REF or --base-dir DIR.")
    if against:
        target = refs.named_target(repository, against, head.sha)
    elif merge:
        target = refs.TargetBranch({pull_request.target_branch() or "the pull request's base": merge.target})
    else:
        target = refs.default_target(repository, head.sha)
    base, name = refs.merge_base(repository, head.sha, target)
    is_a_guess = not (against or merge or pull_request.target_branch() in target.tips)
    if is_a_guess and (lower := refs.stacked_on(repository, base, head.sha, target, dirty=head.dirty)):
        raise UsageError(
            f"Head shares commits with {listed(lower, 3)} that {name} lacks, so it is unclear where this change "
            f"begins: a fix among them would count as head's.\n"
            f"If head is stacked on that branch, pass --against {lower[0]}. "
            f"If those commits are part of this change, pass --against {name}."
        )
    return _committed(repository, base, name)


def _left_out(repository: Repository, side: Source, ref: str | None, not_app: Collection[Path]) -> Iterator[str]:
    if ref and Git(repository.work).commit("HEAD") != side.commit.sha:
        return
    if changed := working_tree.uncommitted(repository, not_app):
        yield f"Uncommitted changes are not part of head: {listed(changed)}. Commit them, or pass --dirty."


def _inside(folder: Path, paths: Collection[Path]) -> tuple[Path, ...]:
    return tuple(path for path in paths if folder in path.parents)


def _enclosing_root(folder: Path) -> Path | None:
    top = Git(folder).ask("rev-parse", "--show-toplevel")
    return Path(top).resolve() if top else None

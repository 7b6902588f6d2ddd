"""A sample as a git repository. A sample's folder holds base/, head/ (only what head changes) and the scenario."""

import os
import shutil
import subprocess
from pathlib import Path

from proofkit._errors import ProofkitError, UsageError

SCENARIO = "proof.py"

# The user's identity, hooks, signing, line endings and ignore rules must not reach these commits. With fixed dates
# too, every copy of a sample has the same two SHAs.
_GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "proofkit" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "sample@proofkit.invalid" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_DATE": "2026-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")},
}
_GIT_OPTIONS = ("-c", f"core.excludesFile={os.devnull}", "-c", f"core.attributesFile={os.devnull}")


def find_sample(name: str) -> Path:
    """The wheel holds it inside the package; an editable install finds it in the checkout."""
    package = Path(__file__).parents[1]
    for folder in (package / "_samples" / name, package.parent / "scenarios" / name):
        if (folder / SCENARIO).is_file():
            return folder
    raise ProofkitError(f"the sample app is missing from {package}. Install proofkit again.")


def write_repository(sample: Path, repo: Path, *, fix: str = "Fix the bug") -> None:
    """Commit base and the scenario on main, then head, with the subject `fix`, on a branch that stays checked out."""
    if repo.exists() and (not repo.is_dir() or any(repo.iterdir())):
        raise UsageError(f"{repo} is not an empty folder. Name a new or empty one.")
    if not shutil.which("git"):
        raise ProofkitError("git is not on PATH. Install it, then run this again.")
    _copy(sample / "base", repo)
    _copy(sample, repo, leave=("base", "head"))
    _git(repo, "init", "--template=", "--initial-branch=main")
    _commit(repo, "Add the app and its proof")
    _git(repo, "switch", "--create", "fix")
    _copy(sample / "head", repo)
    _commit(repo, fix)


def _copy(source: Path, target: Path, leave: tuple[str, ...] = ()) -> None:
    """Contents only: an installed sample may be read-only, and git would trust a copied modification time."""
    target.mkdir(parents=True, exist_ok=True)
    for path in source.iterdir():
        if path.name in (*leave, "__pycache__"):
            continue
        if path.is_dir():
            _copy(path, target / path.name)
        else:
            shutil.copyfile(path, target / path.name)


def _commit(repo: Path, subject: str) -> None:
    _git(repo, "add", "--all")
    _git(repo, "commit", "--message", subject)


def _git(repo: Path, *arguments: str) -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | _GIT_ENVIRONMENT
    done = subprocess.run(["git", *_GIT_OPTIONS, *arguments], cwd=repo, env=env, capture_output=True, text=True)
    if done.returncode:
        raise ProofkitError(f"`git {arguments[0]}` failed in {repo}: {(done.stderr or done.stdout).strip()}")

"""Running git on this machine: no hook runs, nothing is fetched, and no index is refreshed."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from attrs import Factory, evolve, frozen

from proofkit._builds import cache
from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.stored import write_atomically

# Git sets these for its hooks and aliases. Inherited, they would aim every git command at the user's repository.
_REPOSITORY_VARIABLES = {
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
}
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.splitIndex": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
}
# A partial clone would otherwise fetch what it lacks into the user's object store.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
WITHOUT_LFS = {
    "filter.lfs.process": "",
    "filter.lfs.clean": "",
    "filter.lfs.smudge": "",
    "filter.lfs.required": "false",
}


class GitFailed(ProofkitError):
    def __init__(self, verb: str, folder: Path, complaint: str) -> None:
        remedy = f"\nThe disk is full. {cache.FREE_SPACE}" if cache.disk_is_full() else ""
        super().__init__(f"`git {verb}` failed in {folder}: {complaint}{remedy}")
        self.complaint = complaint


@frozen
class Git:
    """Git in one folder. Output is decoded as file names are, so any path survives the round trip."""

    folder: Path
    env: Mapping[str, str] = Factory(dict)
    settings: Mapping[str, str] = Factory(dict)

    def __call__(self, *arguments: str | Path, feed: str = "") -> str:
        return os.fsdecode(self.raw(*arguments, feed=feed)).removesuffix("\n")

    def raw(self, *arguments: str | Path, feed: str = "", no: int = 0) -> bytes:
        """`no` is the status by which the command says that it found nothing."""
        done = subprocess.run(
            self.argv(*arguments), env=self.environment() | _OFFLINE, input=os.fsencode(feed), capture_output=True
        )
        if done.returncode not in (0, no):
            complaint = done.stderr.decode(errors="replace").strip() or f"it exited with code {done.returncode}"
            raise GitFailed(str(arguments[0]), self.folder, complaint)
        return done.stdout

    def ask(self, *arguments: str | Path) -> str | None:
        """For a question that git answers with no by failing."""
        try:
            return self(*arguments)
        except GitFailed:
            return None

    def records(self, *arguments: str | Path) -> list[str]:
        """The output of a command that was given -z."""
        return os.fsdecode(self.raw(*arguments)).split("\0")[:-1]

    def configuration(self, *options: str | Path) -> list[tuple[str, str]]:
        entries = (record.partition("\n") for record in self.records("config", "--list", "-z", *options))
        return [(name, value if has_value else "true") for name, has_value, value in entries]

    def commit(self, ref: str) -> str | None:
        # A suffix would become part of the pattern in `:/words`, which only ever names a commit.
        peeled = ref if ref.startswith(":/") else f"{ref}^{{commit}}"
        return None if ref.startswith("^") else self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", peeled)

    def present(self, ids: Iterable[str]) -> set[str]:
        answers = self("cat-file", "--batch-check", feed="".join(f"{each}\n" for each in ids))
        return {line.split()[0] for line in answers.splitlines() if not line.endswith(" missing")}

    def using(self, settings: Mapping[str, str]) -> "Git":
        return evolve(self, settings={**self.settings, **settings})

    def argv(self, *arguments: str | Path) -> list[str]:
        settings = [word for pair in {**_SETTINGS, **self.settings}.items() for word in ("-c", "=".join(pair))]
        return [_program(), "-C", str(self.folder), *settings, *map(str, arguments)]

    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in neutral_environment().items() if not name.endswith("_PATHSPECS")}
        ours = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", "LANGUAGE": "en"}
        return {**inherited, **ours, **self.env}


def neutral_environment() -> dict[str, str]:
    """The user's environment, less what points git at one repository."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def repository_root(path: Path) -> Path:
    """The top of the working tree that holds `path`."""
    if not path.exists():
        raise UsageError(f"{path} does not exist.")
    folder = path.resolve() if path.is_dir() else path.resolve().parent
    try:
        return Path(Git(folder)("rev-parse", "--show-toplevel")).resolve()
    except GitFailed as failure:
        if "not a git repository" in failure.complaint:
            raise UsageError(f"{folder} is not in a git repository. Run proofkit in one.") from None
        raise UsageError(f"{folder} is not a working tree that git can use: {failure.complaint}") from None


def initialise(folder: Path, object_format: str) -> Git:
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--quiet", "--template=", f"--object-format={object_format}"]
    Git(folder, {"GIT_DEFAULT_REF_FORMAT": "files"})("init", *options)
    return Git(folder, {"GIT_DIR": str(folder / ".git")})


def bare(folder: Path, object_format: str) -> Git:
    """The least that git takes for a repository, written by hand because a run needs several."""
    for part in ("objects", "refs"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    extensions = (
        "" if object_format == "sha1" else f"repositoryformatversion=1\n[extensions]\nobjectformat={object_format}\n"
    )
    write_atomically(folder / "config", f"[core]\nbare=true\n{extensions}".encode())
    write_atomically(folder / "HEAD", b"ref: refs/heads/unborn\n")
    return Git(folder, {"GIT_DIR": str(folder)})


def quoted(path: Path) -> str:
    """A path as git reads it in a list of object stores, where a colon or a newline would otherwise end it."""
    if not {":", "\n"} & set(str(path)):
        return str(path)  # which Git LFS and libgit2 can read too
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _program() -> str:
    if program := shutil.which("git"):
        return program
    raise ProofkitError("proofkit needs git 2.31 or newer, and there is none on PATH. Install it.")

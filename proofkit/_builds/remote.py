"""Asking a remote, with the user's own credentials, and fetching from it into the cache."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from attrs import field, frozen

from proofkit._builds import cache, locks
from proofkit._builds.git import Git, bare
from proofkit._errors import ProofkitError
from proofkit._processes.supervised import Supervised
from proofkit._secrets import Redactor, environment_secrets

ASK_TIMEOUT = 120
FETCH_TIMEOUT = 3600
EVERY_BRANCH = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

_ACCESS = re.compile(r"(credential|http|lfs|protocol|ssh|url)\..*|core\.(askpass|gitproxy|sshcommand)")
_USER_INFO = re.compile(r"(?<=://)[^/\s]*@")


class RemoteFailed(ProofkitError):
    """A remote did not give what was asked of it."""


@frozen
class Remote:
    name: str
    url: str = field(repr=False)  # it may hold a token
    root: Path  # the user's repository, whose settings say how to get in
    object_format: str

    def refs(self, *patterns: str) -> dict[str, str]:
        """Object ids by ref, and for HEAD the name of the branch that it points to."""
        listed = self.run(self._history(), "ls-remote", "--symref", "origin", *patterns, timeout=ASK_TIMEOUT)
        lines = (line.removeprefix("ref: ").split("\t") for line in reversed(listed.splitlines()))
        return {ref: value for value, ref in lines}

    def history(self) -> Path:
        """The bare repository that holds what was fetched. It borrows nothing, so it outlives any clone."""
        return cache.keep("histories", self._place(), self.object_format)

    def fetched(self, commits: Sequence[str]) -> set[str]:
        """The `commits` that the cache holds with all their history."""
        return self._history().present(commits)

    def fetch(self, refspecs: Sequence[str]) -> None:
        history = self._history()
        with locks.turn(history.folder / "turn"):
            for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):  # left by a fetch that was killed
                for leftover in history.folder.glob(pattern):
                    leftover.unlink()
            # One pack appears at once or not at all; loose objects could leave a commit without its history.
            whole = history.using({"fetch.unpackLimit": "1"})
            self.run(whole, "fetch", "--quiet", "--no-tags", "--prune", "--update-shallow", "origin", *refspecs)

    def run(self, git: Git, *arguments: str, timeout: float = FETCH_TIMEOUT) -> str:
        """Run a command in one of our repositories, with this remote as its origin."""
        env = git.environment()
        first = int(env.get("GIT_CONFIG_COUNT") or 0)
        # In the environment, since other users can read a command line.
        for number, (name, value) in enumerate([*self._access(git), ("remote.origin.url", self._place())], first):
            env |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
            env["GIT_CONFIG_COUNT"] = str(number + 1)
        with tempfile.TemporaryDirectory(dir=self.history()) as logs:
            output, errors = Path(logs, "output"), Path(logs, "errors")
            with Supervised.start(
                git.argv(*arguments), env=env, cwd=self.root, stdout=output, stderr=errors
            ) as supervised:
                answered = supervised.wait(timeout)
            if supervised.returncode == 0:
                return output.read_text(errors="surrogateescape")
            complaint = errors.read_text(errors="replace").strip() if answered else f"no answer in {timeout:g} s"
        raise RemoteFailed(f"{self.name}: {Redactor(environment_secrets()).text(_USER_INFO.sub('', complaint))}")

    def beside(self, name: str, url: str) -> "Remote":
        """A submodule's remote, whose URL may be relative to this one."""
        if not url.startswith(("./", "../")):
            return Remote(name, url, self.root, self.object_format)
        base = self._place().rstrip("/")
        for part in url.split("/"):
            if part == "..":
                base = re.sub(r"/[^/:]*$|(?<=:)[^/:]*$", "", base, count=1)
            elif part not in (".", ""):
                base += part if base.endswith(":") else f"/{part}"
        return Remote(name, base, self.root, self.object_format)

    def _place(self) -> str:
        is_path = ":" not in self.url.split("/")[0] and not urlsplit(self.url).scheme
        return str((self.root / Path(self.url).expanduser()).resolve()) if is_path else self.url

    def _history(self) -> Git:
        return bare(self.history(), self.object_format)

    def _access(self, git: Git) -> list[tuple[str, str]]:
        """What only the user's repository knows about getting in, such as the header that a CI checkout left."""
        known = git.configuration()
        return [each for each in Git(self.root).configuration() if _ACCESS.fullmatch(each[0]) and each not in known]

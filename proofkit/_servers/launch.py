"""What a server or a command is started with: its words, its folders and its environment."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from attrs import frozen

from proofkit._errors import UsageError
from proofkit._evidence.journal import Journal
from proofkit._requests.origin import Interference
from proofkit._scenario import require
from proofkit._scenario.command import Word, fill, word
from proofkit._secrets import secrets_in, secrets_in_settings
from proofkit._servers import toolchain


class Prepared(NamedTuple):
    env: dict[str, str]
    monitor: str | None = None  # where its system calls go


class Hooks(Interference, Protocol):
    """How faults get into a program."""

    def prepare(
        self, server: str | None, argv: Sequence[str], env: Mapping[str, str], cwd: Path, *, faults: bool = True
    ) -> Prepared:
        """The whole environment for one start of a server or, with None, of a command.

        Without `faults`, the hook only watches where the program loads its code from.
        """

    def name_port(self, port: int, name: str) -> None:
        """Faults on a peer know it by this name."""

    def paused(self, server: str) -> AbstractContextManager[None]:
        """While this lasts, no call that the server could make is counted."""

    def ready(self, server: str, pids: Sequence[int]) -> None:
        """The server's start-up is over: it became ready, or ended before that."""


@frozen(repr=False)
class Launch:
    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: Path
    home: Path


@frozen
class Surroundings:
    """What the programs of one cell share."""

    journal: Journal
    hooks: Hooks
    checkout: Path
    scratch: Path

    def placeholders(self) -> dict[str, object]:
        return {"checkout": self.checkout, "scratch": self.scratch, "python": sys.executable}

    def launch(
        self,
        argv: Sequence[str],
        *,
        folder: str,
        port: int | None,
        env: Mapping[str, Word] | None,
        inherit: Iterable[str],
        cwd: Word | None,
    ) -> Launch:
        """`folder`, under scratch, is made to hold the program's home and its temporary files."""
        home, temporary = self.scratch / folder / "home", self.scratch / folder / "tmp"
        values = self.placeholders() | {"home": home} | ({"port": port} if port else {})
        filled = [fill(each, values) for each in argv]
        inherited, own = _inherited(inherit), {name: fill(value, values) for name, value in variables(env).items()}
        self.journal.add_secrets([*secrets_in(filled), *secrets_in_settings((inherited | own).items())])
        environment = {
            **toolchain.variables(self.checkout),
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(home),
            "TMPDIR": str(temporary),
            "PYTHONUNBUFFERED": "1",  # or what `print` writes would reach the log late, and after a kill never
            **inherited,
            **({"PORT": str(port)} if port else {}),
            **own,
        }
        directory = self.checkout if cwd is None else self.checkout / fill(word("cwd", cwd), values)
        for private in (home, temporary):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        toolchain.copy_default_versions(home)
        return Launch(tuple(filled), environment, directory, home)


def _inherited(inherit: Iterable[str]) -> dict[str, str]:
    names = [_variable_name("each name in inherit", name) for name in require.items("inherit", inherit)]
    return {name: os.environ[name] for name in names if name in os.environ}


def variables(env: Mapping[str, Word] | None) -> dict[str, str]:
    """The user's `env`, checked and spelt as text."""
    if env is None:
        return {}
    if not isinstance(env, Mapping):
        require.refuse("env", "a dict of variables", env)
    return {_variable_name("each name in env", name): word(f"env[{name!r}]", value) for name, value in env.items()}


def _variable_name(what: str, name: object) -> str:
    checked = require.text(what, name)
    if "=" in checked or "\0" in checked:
        raise UsageError(f"{what} must be a variable's name alone, with no = or NUL. Values go in env={{name: value}}.")
    return checked

"""Asking an interpreter what a module has, where no source file tells: for C, and for what is imported or inherited."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from proofkit._errors import UsageError
from proofkit._faults.python.modules import is_standard
from proofkit._lines import read_lines
from proofkit._processes.scratch import owned_scratch
from proofkit._processes.supervised import Supervised

HOOK = Path(__file__).resolve().parents[1] / "hooks" / "python"

_PROGRAM = "import sys; sys.path.append(sys.argv.pop(1)); from _proofkit_hook.probe import main; main()"
_TIMEOUT = 60


@frozen(kw_only=True)
class Probed:
    version: str
    has_module: bool = True
    names: Sequence[str] = ()  # all that the module offers, if it lacks the name
    in_c: Sequence[str] = ()  # then also the whole package's functions in C, as targets
    found: str | None = None  # the last name of the function, which for a class is __init__
    refusal: str | None = None


def probe(python: Path, module: str, name: str = "") -> Probed | None:
    """None if the module cannot be imported by itself, as when it needs the app's settings."""
    if module.rpartition(".")[2] == "__main__":  # importing it would run a program
        return None
    return _ask_once(python.resolve(), module, name) if is_standard(module) else _ask(python, module, name)


def _ask(python: Path, module: str, name: str) -> Probed | None:
    with owned_scratch() as folder:  # an import can hang, or start a daemon
        answer = folder / "answer"
        argv = [str(python), "-I", "-B", "-c", _PROGRAM, str(HOOK), str(answer), module, name]
        env = {"HOME": str(folder), "TMPDIR": str(folder), "PATH": os.environ.get("PATH", os.defpath)}
        with (
            contextlib.suppress(UsageError),
            Supervised.start(argv, env=env, cwd=folder, stdout=folder / "log") as asked,
        ):
            asked.wait(_TIMEOUT)
        return next((Probed(**line) for line in read_lines(answer)), None)


_ask_once = functools.lru_cache(1000)(_ask)  # every side and every copy of a build shares its standard library

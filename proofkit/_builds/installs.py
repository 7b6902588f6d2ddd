"""Keeping builds out of the Python environment that proofkit runs in, which both sides would then share."""

import itertools
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from pathlib import Path

from proofkit._errors import UsageError
from proofkit._scenario.command import spelt

REMEDY = (
    "Give the app an environment of its own: "
    'build=["{python} -m venv .venv", ".venv/bin/pip install -r requirements.txt"].'
)

_PIP = re.compile(r"pip[\d.]*")
_PYTHON = re.compile(r"\{python\}|python[\d.]*")
_ELSEWHERE = re.compile(r"(--(target|prefix|root|dry-run|help)(=.*)?|-t.*|-h)")
_REDIRECTS = re.compile(r"activate|\b(PATH|PIP_TARGET|PIP_PREFIX|PIP_PYTHON)=|^\s*(\.|source)\s")
_PRELUDE = re.compile(r"(/usr/bin/)?env|exec|\w+=.*")
_SHELLS = ("sh", "bash", "dash", "zsh")


def refuse_shared_installs(commands: Sequence[Sequence[str]]) -> None:
    for command in commands:
        if any(map(_installs_outside, _simple_commands(command))):
            raise UsageError(
                f"The build command `{spelt(command)}` would install into proofkit's own environment, or another "
                f"outside the checkout, so base and head would share one copy. {REMEDY}"
            )


def installed() -> set[str]:
    """What proofkit's environment holds, for noticing an install that no reading of the command could foresee."""
    folders = {Path(sysconfig.get_path(which)) for which in ("purelib", "platlib")}
    return {each.name for folder in folders for each in folder.glob("*") if each.name != "__pycache__"}


def _simple_commands(command: Sequence[str]) -> Iterator[Sequence[str]]:
    """The command; or those in its shell script, up to one that may change what a program's name means."""
    if Path(command[0]).name not in _SHELLS or len(command) < 3 or not re.fullmatch(r"-\w*c", command[-2]):
        yield command
        return
    for part in re.split(r"&&|\|\||[;|\n]", command[-1]):
        if _REDIRECTS.search(part):
            return
        yield [word.strip("'\"") for word in part.split()]


def _installs_outside(words: Sequence[str]) -> bool:
    if any(_ELSEWHERE.fullmatch(word) or ("=" in word and _REDIRECTS.match(word)) for word in words):
        return False
    if not (words := list(itertools.dropwhile(_PRELUDE.fullmatch, words))):
        return False
    program, rest = Path(words[0]).name, list(words[1:])
    changes = "install" in rest or "uninstall" in rest
    chosen = _chosen_python(rest)
    if program == "uv":
        ours = "--system" in rest or (chosen is not None and _is_ours(chosen))
        return "pip" in rest and (changes or "sync" in rest) and ours
    runs_python = _PYTHON.fullmatch(program) is not None
    by_pip = changes and (_PIP.fullmatch(program) is not None or (runs_python and ("pip" in rest or "-mpip" in rest)))
    by_setup = runs_python and "setup.py" in rest and (changes or "develop" in rest)
    # Nothing on PATH is in the checkout, which did not exist when PATH was set.
    return (by_pip or by_setup) and (_is_ours(chosen) if chosen else "/" not in words[0] or _is_ours(words[0]))


def _chosen_python(words: list[str]) -> str | None:
    spelt_out = [part for word in words for part in word.split("=", 1)]
    return next((value for key, value in itertools.pairwise(spelt_out) if key in ("--python", "-p")), None)


def _is_ours(program: str) -> bool:
    return program == "{python}" or Path(sys.prefix) in (Path(program), Path(program).parent.parent)

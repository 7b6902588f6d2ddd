"""Finding the Python that a project asks for."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator

from attrs import frozen
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from proofkit._errors import UsageError
from proofkit._setup.checkout import Checkout, Words

_MINORS = range(20, 8, -1)  # the hook needs 3.9
_PINS = (".python-version", "runtime.txt", ".tool-versions", "Pipfile")
_PINNED = re.compile(r"(?m)^(?:c?python[ @-]*|python_(?:full_)?version *= *.)?(3\.\d+)")


@frozen
class Python:
    program: str
    selected_by: Words = ()  # what goes before a command, so that pyenv offers this version


@frozen
class Wanted:
    """`pinned` is the version that the team works with, and `allowed` holds the ranges that the project supports."""

    pinned: str | None
    allowed: tuple[SpecifierSet, ...]

    @classmethod
    def by(cls, checkout: Checkout) -> "Wanted":
        pin = next(filter(None, (_PINNED.search(checkout.text(name)) for name in _PINS)), None)
        in_setup = re.search(
            r"""python_requires\s*=\s*["']?([<>=!~][^"'\n]*)""", checkout.text("setup.cfg") + checkout.text("setup.py")
        )
        asked = (
            checkout.table("pyproject.toml", "project").get("requires-python")
            or checkout.table("pyproject.toml", "tool", "poetry", "dependencies").get("python")
            or (in_setup[1] if in_setup else "")
        )
        try:
            return cls(pin and pin[1], tuple(map(_range, re.split(r"\|\|?", str(asked)))))
        except InvalidSpecifier:
            raise UsageError(
                f"The project asks for Python {asked!r}, which is no range of versions. Mend it."
            ) from None

    def allows(self, version: str) -> bool:
        return any(each.contains(version, prereleases=True) for each in self.allowed)


def find_python(wanted: Wanted) -> Python | None:
    """The pinned version if it is installed; or else proofkit's own, or the newest, among those that are allowed."""
    own = platform.python_version().rstrip("+")
    if wanted.pinned and int(wanted.pinned[2:]) in _MINORS:
        for python, version in _installed(wanted.pinned):
            if wanted.allows(version):
                return python
    if wanted.allows(own):
        return Python("{python}")
    return next((python for n in _MINORS for python, version in _installed(f"3.{n}") if wanted.allows(version)), None)


def _installed(minor: str) -> Iterator[tuple[Python, str]]:
    """pyenv has a program on PATH for each of its versions, which fails unless that version is selected."""
    if not shutil.which(program := f"python{minor}"):
        return
    for python in (Python(program), Python(program, ("env", f"PYENV_VERSION={minor}"))):
        asked = subprocess.run([*python.selected_by, program, "-V"], capture_output=True, text=True, cwd=os.sep)
        if not asked.returncode and (version := re.search(r"3\.\d+\.\d+", asked.stdout)):
            yield python, version[0]
            return


def _range(text: str) -> SpecifierSet:
    """A standard range, or one in Poetry's spelling."""
    text = re.sub(r"\^\s*(3[\d.]*)", r">=\1,<4", text.strip())
    text = re.sub(r"~\s*(3\.\d+)([\d.]*)", r">=\1\2,==\1.*", text)
    text = re.sub(r"^(3(?:\.\d+)?)(?:\.\*)?$", r"==\1.*", text)
    text = re.sub(r"^(?=\d)", "==", text)
    return SpecifierSet(re.sub(r"(?<=[\d*])\s+(?=[<>=!])", ",", text.removeprefix("*")))

"""A repository's settings: `[tool.proofkit]` in pyproject.toml, or proofkit.toml."""

import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._scenario import require
from proofkit._scenario.command import Command, refuse_shell_syntax, word, words
from proofkit._scenario.proof import inside_checkout
from proofkit._words import listed, printable

OWN_FILE = "proofkit.toml"
PYPROJECT = "pyproject.toml"


@frozen(kw_only=True)
class Settings:
    """What a team need not repeat on each command line. Relative paths start at the repository's root."""

    tests: tuple[str, ...] | None = None  # the test command's words
    scenario: str | None = None  # a happy path, as PATH or PATH::NAME
    build: tuple[tuple[str, ...], ...] = ()
    copy: tuple[str, ...] = ()
    include: tuple[str, ...] = ()  # paths and hosts outside the cell that a sweep may fail
    accepted: Mapping[str, str] = field(factory=dict)  # the team's reason, by a finding's id
    file: Path | None = None  # where they were read, if anywhere


def read_settings(root: Path) -> Settings:
    """The checked settings of the repository at `root`. One that has none gets the defaults."""
    own, shared = _own_table(root / OWN_FILE), _pyproject_table(root / PYPROJECT)
    if own is not None and shared is not None:
        raise UsageError(f"There are settings in both {OWN_FILE} and {PYPROJECT}'s [tool.proofkit]. Keep only one.")
    file, table = (root / OWN_FILE, own) if shared is None else (root / PYPROJECT, shared)
    if table is None:
        return Settings()
    try:
        return Settings(file=file, **{key: _checked(key, value) for key, value in table.items()})
    except UsageError as error:
        raise UsageError(f"{file.name}: {error}") from None


def _own_table(file: Path) -> dict[str, Any] | None:
    return _parsed(file) if file.exists() or file.is_symlink() else None


def _pyproject_table(file: Path) -> dict[str, Any] | None:
    # A pyproject.toml that says nothing to proofkit is not ours to find fault with.
    if not file.is_file() or b"proofkit" not in file.read_bytes():
        return None
    match _parsed(file):
        case {"tool": {"proofkit": dict(table)}}:
            return table
        case {"tool": {"proofkit": other}}:
            require.refuse(f"{file.name}: tool.proofkit", "a table", other)
    return None


def _parsed(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file.name} is not valid TOML: {error}.") from None


def _checked(key: str, value: Any) -> Any:
    if key in _CHECKS:
        return _CHECKS[key](value)
    if key in ("tool", "proofkit"):
        raise UsageError("the settings need no heading of their own here. Remove the one above them.")
    advice = require.near_matches(key, _CHECKS) or f" The settings are {listed(list(_CHECKS))}."
    raise UsageError(f"there is no setting named {key!r}.{advice}")


def _command(what: str, given: Command) -> tuple[str, ...]:
    command = words(what, given)
    require.text(f"the program of {what}", command[0])
    if not isinstance(given, str):
        refuse_shell_syntax(command)
    return command


def _text(what: str, given: object) -> str:
    return word(what, require.text(what, given))


def _texts(what: str, given: Any) -> tuple[str, ...]:
    return tuple(_text(f"each of {what}", each) for each in require.items(what, given))


def _accepted(given: object) -> dict[str, str]:
    if not isinstance(given, dict):
        require.refuse("accepted", 'a table with a line for each finding, ID = "the reason"', given)
    for finding, reason in given.items():
        if finding in _CHECKS:
            raise UsageError(f"{finding} stands below the heading of accepted, so it is read as an id. Move it above.")
        if not isinstance(reason, str) or not reason.strip():
            shown = printable(finding)
            raise UsageError(f'the accepted finding {shown} needs a reason: "{shown}" = "why the team accepts it".')
    return given


_CHECKS: dict[str, Callable[[Any], object]] = {
    "tests": lambda given: _command("tests", given),
    "scenario": lambda given: _text("scenario", given),
    "build": lambda given: tuple(_command("a build command", each) for each in require.items("build", given)),
    "copy": lambda given: tuple(map(inside_checkout, _texts("copy", given))),
    "include": lambda given: _texts("include", given),
    "accepted": _accepted,
}

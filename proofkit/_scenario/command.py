"""Commands as users write them: a list of words, or one string that is split like a shell's."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from proofkit._errors import UsageError
from proofkit._scenario import require

Word: TypeAlias = str | int | float | os.PathLike[str]
Command: TypeAlias = str | Sequence[Word]

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_OPERATORS = ("&&", "||", "|", "2>&1")


def words(what: str, command: Command) -> tuple[str, ...]:
    if isinstance(command, str):
        command = _split(what, command)
    if not isinstance(command, list | tuple) or not command:
        require.refuse(what, "a string or a list of words", command)
    return tuple(word(f"each word of {what}", each) for each in command)


def word(what: str, value: Word) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | os.PathLike):
        require.refuse(what, "a string, a number or a path", value)
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
    if "\0" in text:
        raise UsageError(f"{what} must not hold a NUL character.")
    return text


def fill(template: str, values: Mapping[str, object]) -> str:
    """Replace the placeholders named in `values`, in one pass. Other braces stay."""
    return _PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), template)


def spelt(command: Sequence[str]) -> str:
    """As a user would type it. Braces without a comma need no quotes."""
    return " ".join(each if _is_plain(each) else shlex.quote(each) for each in command)


def refuse_shell_syntax(command: Sequence[str]) -> None:
    """The first program would take the rest as arguments, and might well succeed."""
    if operator := next((each for each in command if each in _OPERATORS), None):
        raise UsageError(
            f"`{' '.join(command)}` uses {operator}, but no shell runs it. Give each command apart, or use sh -c '…'."
        )


def _split(what: str, command: str) -> list[str]:
    try:
        split = shlex.split(command)
    except ValueError as error:
        raise UsageError(f"{what} cannot be split into words ({error}). Close the quote or pass a list.") from None
    if set(split) & set(command.split()) & set(_OPERATORS):  # one in quotes is an argument
        refuse_shell_syntax(split)
    if setting := re.match(r"\s*(\w+)=", command):
        raise UsageError(f"{what} starts by setting {setting[1]}, but no shell runs it. Put `env` in front.")
    return split


def _is_plain(word: str) -> bool:
    bare = word.replace("{", "").replace("}", "")
    return shlex.quote(bare) == bare and (bare == word or "," not in word)

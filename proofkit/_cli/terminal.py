"""Printing. Text from an app or a user loses its secrets and stays text: control characters are spelt out."""

import json
import os
import re
from functools import lru_cache

import click

from proofkit._secrets import Redactor, secrets_in_settings
from proofkit._words import printable


def inert(text: str) -> str:
    text = _redactor(tuple(os.environ.items())).without_secrets(text)
    # GitHub Actions obeys a log line that starts with two colons, and ##[…] anywhere in one.
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", printable(text)).replace("##[", "## [")


def show(text: str = "") -> None:
    """A command's result, on standard output."""
    click.echo(inert(text))


def show_json(data: object) -> None:
    """The same values, spelt so that neither a terminal nor a CI runner obeys them. They must be redacted already."""
    click.echo(json.dumps(data, indent=2).replace("##", r"#\u0023"))


def say(text: str) -> None:
    """Progress, on standard error."""
    click.echo(inert(text), err=True)


def warn(text: str) -> None:
    click.echo(click.style("Warning: ", fg="yellow", bold=True) + inert(text), err=True)


def error(text: str) -> None:
    click.echo(click.style("Error: ", fg="red", bold=True) + inert(text), err=True)


@lru_cache(maxsize=1)
def _redactor(environment: tuple[tuple[str, str], ...]) -> Redactor:
    return Redactor(secrets_in_settings(environment))

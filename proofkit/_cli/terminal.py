"""Printing. Text from an app or a user stays text: its control characters are spelt out, never sent."""

import re

import click

from proofkit._words import printable


def inert(text: str) -> str:
    # GitHub Actions obeys a log line that starts with two colons, and ##[…] anywhere in one.
    return re.sub(r"(?m)^(\s*):(?=:)", r"\1: ", printable(text)).replace("##[", "## [")


def show(text: str = "") -> None:
    """A command's result, on standard output."""
    click.echo(inert(text))


def say(text: str) -> None:
    """Progress, on standard error."""
    click.echo(inert(text), err=True)


def warn(text: str) -> None:
    click.echo(click.style("Warning: ", fg="yellow", bold=True) + inert(text), err=True)


def error(text: str) -> None:
    click.echo(click.style("Error: ", fg="red", bold=True) + inert(text), err=True)

"""A signed-in page's cookies and stored values, which are secrets from the moment they are read."""

import json
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from playwright.sync_api import Page

from proofkit._errors import ProofkitError
from proofkit._evidence.journal import Journal
from proofkit._scenario import require
from proofkit._secrets.names import MIN_SECRET_LENGTH, is_credential_name


def cookies(page: Page) -> dict[str, str]:
    """By name. Of two with one name, the one that the page's own URL is sent."""
    own = page.context.cookies(page.url) if page.url.startswith("http") else []
    longest_path_last = sorted(own, key=lambda cookie: len(cookie["path"]))
    return {cookie["name"]: cookie["value"] for cookie in [*page.context.cookies(), *longest_path_last]}


def take(journal: Journal, kind: str, name: str, values: Mapping[str, str]) -> str:
    if name not in values:
        hint = require.near_matches(name, values) or f" It has {', '.join(sorted(values)[:20]) or 'none'}."
        raise ProofkitError(f"The page has no {kind} named {name!r}.{hint} If signing in sets it, wait for that first.")
    register(journal, name, values[name])
    return values[name]


def register(journal: Journal, name: str, value: str) -> None:
    journal.add_secret(name, value)
    for part in {*_parts(unquote(value))} - {value}:
        if len(part) >= MIN_SECRET_LENGTH:
            journal.add_secret(name, part)


def _parts(value: str) -> Iterator[str]:
    """What an app would make of the value, and may then show alone."""
    yield value.strip('"')
    try:
        stack = [("", json.loads(value))]
    except (ValueError, RecursionError):
        return
    while stack:
        name, member = stack.pop()
        if isinstance(member, dict):
            stack += member.items()
        elif isinstance(member, list):
            stack += [(name, each) for each in member]
        elif isinstance(member, str) and is_credential_name(name):
            yield member

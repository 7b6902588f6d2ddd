"""Tapped values, which are secrets."""

import json
from collections.abc import Iterable, Iterator

from proofkit._evidence.events import Json
from proofkit._evidence.journal import Journal
from proofkit._faults.records import InjectedTap
from proofkit._lines import read_lines
from proofkit._secrets import MIN_SECRET_LENGTH, Secret


def tapped_values(journal: Journal, tap: InjectedTap) -> list[Json]:
    return [record.get("value") for record in read_lines(tap.file(journal))]


def register(journal: Journal, tap: InjectedTap, values: Iterable[Json]) -> None:
    known = {secret.value for secret in journal.read(Secret)}
    for text in dict.fromkeys(text for value in values for text in _texts(value, whole=True)):
        if text not in known:
            journal.add_secret(tap.name, text)


def _texts(value: Json, *, whole: bool = False) -> Iterator[str]:
    """A short member of a larger value, such as an id or a role, earns no warning."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member)
    elif value is not None and not isinstance(value, bool):
        text = value if isinstance(value, str) else json.dumps(value)
        if whole or len(text) >= MIN_SECRET_LENGTH:
            yield text

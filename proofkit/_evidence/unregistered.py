"""Credentials that nobody registered, found by the names that they go under."""

import re
from collections.abc import Iterator

from attrs import evolve, frozen

from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Json
from proofkit._secrets.names import MIN_SECRET_LENGTH, is_credential_name, url_passwords

_MEMBER = re.compile(r"""\\?["']([\w-]{1,60})\\?["']\s{0,9}:\s{0,9}\\?["']([^"'\\\n]+)""")
_PARAMETER = re.compile(r"[?&]([\w-]{1,60})=([^&#\s\"']+)")
_TAG = re.compile(r"(?i)<(?:input|meta)\s[^<>]{0,2000}")
_ATTRIBUTE = re.compile(r"""(?i)\s(name|value|content)\s{0,9}=\s{0,9}\\?["']?([^"'\\\s]+)""")
_HIDDEN = "[secret:unregistered]"


@frozen
class Find:
    place: str
    name: str
    value: str

    @property
    def is_redacted(self) -> bool:
        """A cell from a cluster was sealed once already."""
        return bool(re.fullmatch(r"(Bearer |Basic )?\[secret:[^\]]*\]", self.value))


def finds(cell: Cell) -> Iterator[Find]:
    for note in cell.notes:
        yield from _in_json(f"note {note.name!r}", note.value, "", _credential_note(note.name))
    for check in cell.checks:
        for value in (check.actual, check.equals, check.bug):
            yield from _in_json(f"check {check.name!r}", value, "", None)
    texts = [
        *((f"a message of agent {message.agent!r}", message.text) for message in cell.messages),
        *((f"a request to {exchange.to!r}", exchange.path) for exchange in cell.exchanges),
        *(("a page's console or requests", event.text) for event in cell.page_events),
        *(("a link's requests", call.caller) for tally in cell.faults for call in tally.log),
        *(("an error", breakage.message) for breakage in cell.breakages),
        *((f"the log of {log.name!r}", log.text) for log in cell.logs),
    ]
    for place, text in texts:
        yield from in_text(place, text)


def without_short_ones(cell: Cell) -> Cell:
    """Blank, in place, the credential-named members that are too short to be redacted wherever they appear."""
    notes = [evolve(note, value=_blank(note.value, bool(_credential_note(note.name)))) for note in cell.notes]
    checks = [
        evolve(check, actual=_blank(check.actual), equals=_blank(check.equals), bug=_blank(check.bug))
        for check in cell.checks
    ]
    return evolve(cell, notes=tuple(notes), checks=tuple(checks))


def _credential_note(name: str) -> str | None:
    """A note named "token" holds one; a note named "token refresh outcome" is a sentence about one."""
    return name if " " not in name and is_credential_name(name) else None


def _in_json(place: str, value: Json, pointer: str, under: str | None) -> Iterator[Find]:
    if isinstance(value, dict):
        for key, member in value.items():
            step = key.replace("~", "~0").replace("/", "~1")
            yield from _in_json(place, member, f"{pointer}/{step}", key if is_credential_name(key) else under)
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from _in_json(place, member, f"{pointer}/{index}", under)
    elif under and _could_be_secret(value):
        yield Find(f"{pointer} in {place}" if pointer else place, under, str(value))
    elif isinstance(value, str):
        yield from in_text(place, value)


def in_text(place: str, text: str) -> Iterator[Find]:
    pairs = (*_MEMBER.findall(text), *_PARAMETER.findall(text), *map(_field, _TAG.findall(text)))
    named = [pair for pair in pairs if is_credential_name(pair[0])]
    for name, value in [*named, *(("password", password) for password in url_passwords(text))]:
        if len(value) >= MIN_SECRET_LENGTH:
            yield Find(f"{name!r} in {place}", name, value)


def _field(tag: str) -> tuple[str, str]:
    """A form's CSRF token may differ from the cookie, so registering the cookie does not cover it."""
    attributes = {name.lower(): value for name, value in _ATTRIBUTE.findall(tag)}
    return attributes.get("name", ""), attributes.get("value") or attributes.get("content", "")


def _could_be_secret(value: Json) -> bool:
    return bool(value) if isinstance(value, str) else type(value) is int and len(str(value)) >= MIN_SECRET_LENGTH


def _blank(value: Json, under: bool = False) -> Json:
    if isinstance(value, dict):
        return {key: _blank(member, under or is_credential_name(key)) for key, member in value.items()}
    if isinstance(value, list):
        return [_blank(member, under) for member in value]
    return _HIDDEN if under and _could_be_secret(value) and len(str(value).strip()) < MIN_SECRET_LENGTH else value

"""Sealing: the only way from scratch into the evidence folder. Allowlist, redact, clip, scan again, hash."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import attrs
from attrs import evolve, frozen

from proofkit._evidence import events, store, unregistered
from proofkit._evidence.cell import Cell
from proofkit._evidence.journal import Journal, Port, Shown
from proofkit._secrets.redact import Redactor
from proofkit._secrets.secret import Secret

T = TypeVar("T")
Media = TypeVar("Media", events.Still, events.Recording)

MAX_TEXT = 20_000
MAX_EVENTS = 2_000
LOG_LINES = 30
_MARGIN = 100_000  # longer than any spelling of a secret


@frozen
class Unsealed:
    """A cell that has ended, whose events are still in scratch."""

    proof: str
    heading: Cell  # what the parent knows: side, count, repeat and timing
    journal: Journal
    paths: Mapping[Path, str]  # its own folders, and what to call them


def seal(out: Path, cells: Sequence[Unsealed], secrets: Iterable[Secret], paths: Mapping[Path, str]) -> Redactor:
    """Seal all the cells of an invocation, since any may hold another's secret. Returns what redacted them."""
    known = [*(secret for cell in cells for secret in cell.journal.read(Secret)), *secrets]
    registered = Redactor(known)
    for cell in cells:
        known += _unregistered(cell, registered)
    redactor = Redactor(known, paths)
    for cell in cells:
        _seal_one(out, cell, redactor.with_paths(cell.paths))
    return redactor


def gather(cell: Unsealed) -> Cell:
    """The cell as its journal has it: not redacted, so not to be stored or printed."""

    def read(kind: type[T]) -> tuple[T, ...]:
        return tuple(cell.journal.read(kind))

    breakages = _told_once(read(events.Breakage))
    return evolve(
        cell.heading,
        ports=tuple(sorted({port.number for port in read(Port)})),
        breakages=breakages,
        logs=read(events.LogTail) if breakages else (),
        cautions=tuple(dict.fromkeys(read(events.Caution))),
        checks=read(events.Check),
        notes=read(events.Note),
        windows=read(events.Window),
        faults=read(events.Tally),
        watches=read(events.Watch),
        servers=read(events.ServerEvent),
        exchanges=read(events.Exchange),
        messages=read(events.Message),
        views=read(events.View),
        page_events=read(events.PageEvent),
        stills=read(events.Still),
        recordings=read(events.Recording),
    )


def reopen(cell: Cell, media: Mapping[str, bytes], journal: Journal) -> None:
    """The reverse of `gather`, for a cell that was sealed on another machine."""
    for port in cell.ports:
        journal.add(Port(port))
    for member in attrs.astuple(cell, recurse=False):
        for event in filter(lambda each: attrs.has(type(each)), member if isinstance(member, tuple) else ()):
            journal.add(event)
    for file, content in media.items():
        journal.media(file).write_bytes(content)


def _told_once(breakages: Iterable[events.Breakage]) -> tuple[events.Breakage, ...]:
    """A server's death is recorded with its cause, and again, with a line, if it was raised in the scenario."""
    by_message: dict[str, events.Breakage] = {}
    for breakage in breakages:
        first = by_message.setdefault(breakage.message, breakage)
        if not first.where:
            by_message[breakage.message] = evolve(breakage, cause=first.cause)
    return tuple(by_message.values())


def _unregistered(cell: Unsealed, registered: Redactor) -> list[Secret]:
    finds = [
        find for find in unregistered.finds(gather(cell)) if not (registered.finds(find.value) or find.is_redacted)
    ]
    for place in list(dict.fromkeys(find.place for find in finds))[:20]:
        message = f"Redacted {place}: it is named like a credential, and nobody registered it with run.secret()."
        cell.journal.add(events.Caution(message=message))
    return [Secret(find.name, find.value) for find in finds]


def _seal_one(out: Path, unsealed: Unsealed, redactor: Redactor) -> None:
    cell = unregistered.without_short_ones(_fewer(gather(unsealed)))
    folder = out / unsealed.proof / cell.folder
    stills = tuple(release(still, unsealed.journal, folder, redactor) for still in cell.stills)
    recordings = tuple(release(recording, unsealed.journal, folder, redactor) for recording in cell.recordings)
    messages = tuple(evolve(each, text=_ends(each.text, redactor)) for each in cell.messages)
    redacted = redactor.record(evolve(cell, stills=stills, recordings=recordings, messages=messages))
    store.write_cell(out, unsealed.proof, _shorter(evolve(redacted, run=cell.run, fingerprint=cell.fingerprint)))


def release(media: Media, journal: Journal, folder: Path, redactor: Redactor) -> Media:
    """Copy a still or a recording into the evidence, or say why it is withheld."""
    reason = media.withheld or _reason_to_withhold(media.file, journal, redactor)
    if reason:
        return evolve(media, withheld=reason)
    (folder / media.file).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(journal.media(media.file), folder / media.file)
    return media


def _reason_to_withhold(file: str, journal: Journal, redactor: Redactor) -> str | None:
    if redactor.text(file) != file:
        return "its name holds a secret"
    if not journal.media(file).is_file():
        return "its file was lost before sealing"
    for shown in journal.read(Shown):
        if shown.file == file and (name := redactor.finds(shown.text)):
            return f"the secret {name!r} was visible on the page"
    if name := redactor.finds(journal.media(file).read_bytes()):
        return f"the last scan found the secret {name!r} in the file"
    return None


def _fewer(cell: Cell) -> Cell:
    """Bound what an app can make any number of."""
    kinds = ("breakages", "servers", "exchanges", "messages", "page_events")
    for kind in [kind for kind in kinds if len(getattr(cell, kind)) > MAX_EVENTS]:
        caution = f"Only the first {MAX_EVENTS:,} of {len(getattr(cell, kind)):,} {kind.replace('_', ' ')} are kept."
        cautions = (*cell.cautions, events.Caution(message=caution))
        cell = evolve(cell, cautions=cautions, **{kind: getattr(cell, kind)[:MAX_EVENTS]})
    return cell


def _ends(text: str, redactor: Redactor) -> str:
    """Spare the redaction of megabytes that would be clipped. The margins may hold half a secret, so they go too."""
    if len(text) <= 4 * _MARGIN:
        return text
    first, last = redactor.text(text[: 2 * _MARGIN])[:-_MARGIN], redactor.text(text[-2 * _MARGIN :])[_MARGIN:]
    kept = MAX_TEXT // 2 - 100
    return f"{first[:kept]} … about {len(text) - 2 * kept:,} characters left out … {last[-kept:]}"


def _shorter(cell: Cell) -> Cell:
    """Clip long texts. This comes after redaction, which would not know half a secret."""
    return evolve(
        cell,
        breakages=tuple(evolve(each, message=clip(each.message)) for each in cell.breakages),
        logs=tuple(evolve(each, text=tail(each.text)) for each in cell.logs),
        exchanges=tuple(evolve(each, path=clip(each.path, 1000)) for each in cell.exchanges),
        messages=tuple(evolve(each, text=clip(each.text)) for each in cell.messages),
        page_events=tuple(evolve(each, text=clip(each.text, 2000)) for each in cell.page_events),
    )


def tail(log: str) -> str:
    return "\n".join(clip(line, 500) for line in log.rstrip().split("\n")[-LOG_LINES:])


def clip(text: str, limit: int = MAX_TEXT) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {len(text) - limit:,} characters left out … {text[-limit // 2 :]}"

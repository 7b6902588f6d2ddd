"""Sealing: the only way from scratch into the evidence folder. Allowlist, redact, clip, scan again, hash."""

import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import attrs
from attrs import evolve, frozen

from proofkit._evidence import events, excerpts, store
from proofkit._evidence.cell import Cell
from proofkit._evidence.journal import Journal, Port, Shown
from proofkit._evidence.overlap import Overlap
from proofkit._secrets import Redactor, Secret
from proofkit._secrets.detect import secrets_by_pointer

T = TypeVar("T")
Media = TypeVar("Media", events.Still, events.Recording, events.Attachment)

MAX_TEXT = 20_000
MAX_EVENTS = 2_000
LOG_LINES = 30
_FIRING_LINES = 55
_MOST_CAUTIONS = 20
_KINDS = {"breakages": "an error", "exchanges": "a request", "messages": "an agent's message", "faults": "a call"}
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|\x1aE\xdf\xa3|....ftyp", re.DOTALL)  # PNG, JPEG, WebM, MP4
_MARGIN = 100_000  # longer than any spelling of a secret


@frozen
class Unsealed:
    """A cell that has ended, whose events are still in scratch."""

    proof: str
    heading: Cell  # what the parent knows: side, count, repeat and timing
    journal: Journal
    paths: Mapping[Path, str]  # its own folders, and what to call them


def seal(out: Path, cells: Iterable[Unsealed], secrets: Iterable[Secret], paths: Mapping[Path, str]) -> Redactor:
    """Seal all the cells of an invocation, since any may hold another's secret. Returns what redacted them.

    `cells` is gone through three times, in the same order, and only one cell's events are in memory at a time.
    """
    redactor = Redactor(paths=paths)
    for cell in cells:
        redactor.add(cell.journal.read(Secret))
    redactor.add(secrets)
    unregistered: set[str] = set()
    places = [_learn(gather(cell), redactor, unregistered) for cell in cells]
    for cell, its_places in zip(cells, places, strict=True):
        _seal_one(out, cell, gather(cell), redactor.with_paths(cell.paths), its_places)
    return redactor


def seal_next(out: Path, cell: Unsealed, redactor: Redactor) -> Cell:
    """Seal one cell at once. `redactor` learns its secrets, so earlier cells need `seal_again` in the end."""
    redactor.add(cell.journal.read(Secret))
    places = _learn(gathered := gather(cell), redactor, set())
    return _seal_one(out, cell, gathered, redactor.with_paths(cell.paths), places)


def seal_again(out: Path, proof: str, cell: Cell, redactor: Redactor) -> None:
    if redactor.finds((out / proof / cell.folder / "cell.json").read_bytes()):
        store.copy_cell(out, proof, evolve(redactor.record(cell), run=cell.run, fingerprint=cell.fingerprint))


def gather(cell: Unsealed) -> Cell:
    """The cell as its journal has it: not redacted, so not to be stored or printed."""

    present = cell.journal.kinds()

    def read(kind: type[T]) -> tuple[T, ...]:
        return tuple(cell.journal.read(kind)) if kind.__name__ in present else ()

    breakages, checks = _told_once(read(events.Breakage)), read(events.Check)
    passed = not breakages and all(check.ok for check in checks)
    return evolve(
        cell.heading,
        ports=tuple(sorted({port.number for port in read(Port)})),
        breakages=breakages,
        logs=tuple(log for log in read(events.LogTail) if log.around == "firing" or not passed),
        cautions=tuple(dict.fromkeys(read(events.Caution))),
        checks=checks,
        tests=read(events.TestRun),
        notes=read(events.Note),
        windows=read(events.Window),
        faults=read(events.Tally),
        watches=read(events.HookedProgram),
        servers=read(events.ServerEvent),
        commands=read(events.CommandEnd),
        exchanges=read(events.Exchange),
        outputs=tuple(dict.fromkeys(read(events.Output))),
        messages=read(events.Message),
        views=read(events.View),
        page_events=read(events.PageEvent),
        page_states=read(events.PageState),
        stills=read(events.Still),
        recordings=read(events.Recording),
        attachments=read(events.Attachment),
        steps=read(events.Step),
        overlaps=read(Overlap),
        trace=read(events.Call),
        blindness=tuple(dict.fromkeys(read(events.Blindness))),
        spared=tuple(dict.fromkeys(read(events.Spared))),
        spills=read(events.Spill),
        aftermath=next(iter(read(events.Aftermath)), None),
    )


def reopen(cell: Cell, media: Mapping[str, bytes], journal: Journal) -> None:
    """The reverse of `gather`, for a cell that was sealed on another machine."""
    for port in cell.ports:
        journal.add(Port(port))
    for member in attrs.astuple(evolve(cell, aim=None, order=None, set_aside=None), recurse=False):
        for event in filter(lambda each: attrs.has(type(each)), member if isinstance(member, tuple) else [member]):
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


def _learn(cell: Cell, redactor: Redactor, unregistered: set[str]) -> tuple[str, ...]:
    """Teach the redactor the secrets that the cell gives away. Returns where it held those that nobody registered."""
    places: dict[str, None] = {}
    for pointer, secret in secrets_by_pointer(cell):
        if secret.value in unregistered or not redactor.knows(secret.value):
            unregistered.add(secret.value)
            redactor.add([secret])
            places[_place(cell, pointer, secret.name)] = None
    return tuple(places)[:_MOST_CAUTIONS]


def _place(cell: Cell, pointer: str, name: str) -> str:
    """A JSON pointer into a cell, in the scenario's terms."""
    _, kind, index, _, inner = [*pointer.split("/", 4), "", "", ""][:5]
    if kind in ("notes", "checks", "logs"):
        what = f"{kind.removesuffix('s')} {getattr(cell, kind)[int(index)].name!r}"
        return f"/{inner} in {what}" if inner else f"{name!r} in {what}"
    return f"{name!r} in {_KINDS.get(kind, kind.replace('_', ' '))}"


def _seal_one(out: Path, unsealed: Unsealed, cell: Cell, redactor: Redactor, places: Sequence[str]) -> Cell:
    why = "it looks like a credential, and nobody registered it with run.secret()"
    cautions = (*cell.cautions, *(events.Caution(message=f"Redacted {place}: {why}.") for place in places))
    cell = _fewer(evolve(cell, cautions=cautions))
    folder = out / unsealed.proof / cell.folder
    stills = tuple(release(still, unsealed.journal, folder, redactor) for still in cell.stills)
    recordings = tuple(release(recording, unsealed.journal, folder, redactor) for recording in cell.recordings)
    # Nothing read what a test runner's picture shows, so it may show any secret that the cell had.
    unread = (
        "the app had a secret, which this picture might show" if places or any(unsealed.journal.read(Secret)) else None
    )
    attachments = tuple(
        release(evolve(each, withheld=each.withheld or unread), unsealed.journal, folder, redactor)
        for each in cell.attachments
    )
    messages = tuple(evolve(each, text=_ends(each.text, redactor)) for each in cell.messages)
    redacted = redactor.record(
        evolve(cell, stills=stills, recordings=recordings, attachments=attachments, messages=messages)
    )
    return store.write_cell(out, unsealed.proof, _shorter(evolve(redacted, run=cell.run, fingerprint=cell.fingerprint)))


def release(media: Media, journal: Journal, folder: Path, redactor: Redactor) -> Media:
    """Copy a still or a recording into the evidence, or say why it is withheld."""
    if (file := redactor.name(media.file)) != media.file:
        return evolve(media, name=redactor.name(media.name), file=file, withheld="its name holds a secret")
    reason = media.withheld or _reason_to_withhold(media.file, journal, redactor)
    if reason:
        return evolve(media, withheld=reason)
    (folder / media.file).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(journal.media(media.file), folder / media.file)
    return media


def _reason_to_withhold(file: str, journal: Journal, redactor: Redactor) -> str | None:
    if not journal.media(file).is_file():
        return "its file was lost before sealing"
    for shown in journal.read(Shown):
        if shown.file == file and (name := redactor.finds(shown.text)):
            return f"the secret {name!r} was visible on the page"
    if name := redactor.finds(content := journal.media(file).read_bytes()):
        return f"the last scan found the secret {name!r} in the file"
    if not (_PICTURE.match(content) or redactor.can_publish(file, content)):
        return "it is no picture, and may hold a secret"
    return None


def _fewer(cell: Cell) -> Cell:
    """Bound what an app can make any number of."""
    kinds = ("breakages", "servers", "commands", "exchanges", "outputs", "messages", "page_events", "spills")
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
        logs=tuple(evolve(each, text=tail(each.text, of_firing=each.around == "firing")) for each in cell.logs),
        exchanges=tuple(evolve(each, path=clip(each.path, 1000)) for each in cell.exchanges),
        messages=tuple(evolve(each, text=clip(each.text)) for each in cell.messages),
        page_events=tuple(evolve(each, text=clip(each.text, 2000)) for each in cell.page_events),
    )


def tail(log: str, *, of_firing: bool = False) -> str:
    """A log's last lines, and its last stack trace unless that came before the firing."""
    count = _FIRING_LINES if of_firing else LOG_LINES
    kept = excerpts.ending(log.rstrip().split("\n"), count, with_last_stack=not of_firing)
    return "\n".join(clip(line, 500) for line in kept)


def clip(text: str, limit: int = MAX_TEXT) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {len(text) - limit:,} characters left out … {text[-limit // 2 :]}"

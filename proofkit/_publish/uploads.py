"""The media to upload, and published.json, which lists those already uploaded so that a retry sends only the rest."""

import contextlib
import re
from pathlib import Path
from typing import Self

from attrs import Factory, frozen

from proofkit._errors import ProofkitError
from proofkit._evidence import codec, stored
from proofkit._publish.api import Listener

FILE = "published.json"

_TYPES = {
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".mp4": "video/mp4",
    ".png": "image/png",
    ".webm": "video/webm",
}


@frozen(kw_only=True)
class Medium:
    """A picture or a video that the report shows."""

    path: str  # in the evidence folder
    file: Path
    size: int
    content_type: str
    key: str  # its name wherever it is stored. The digest in it keeps every link, and every cache of one, true

    @classmethod
    def of(cls, folder: Path, path: str) -> Self:
        file = (folder / path).resolve()
        if not file.is_relative_to(folder.resolve()) or file.suffix not in _TYPES:
            raise ProofkitError(f"{folder / path} is no picture or video inside its folder. Run `proofkit report`.")
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", file.stem)[:60] + file.suffix
        key = f"{codec.file_digest(file)[:20]}-{name}"
        return cls(path=path, file=file, size=file.stat().st_size, content_type=_TYPES[file.suffix], key=key)


@frozen
class _Record:
    places: dict[str, dict[str, str]] = Factory(dict)  # by place, then by a medium's key


class Uploads:
    def __init__(self, folder: Path, listener: Listener) -> None:
        self._file: Path | None = folder / FILE
        self._listener = listener
        self._places: dict[str, dict[str, str]] = {}
        with contextlib.suppress(stored.Damaged):  # the worst that comes of losing it is a second upload
            record, intact = stored.load(folder / FILE, _Record)
            self._places = record.places if intact else {}

    @property
    def any(self) -> bool:
        return bool(self._file and self._places)

    def get(self, place: str, medium: Medium) -> str | None:
        return self._places.get(place, {}).get(medium.key)

    def add(self, place: str, medium: Medium, value: str) -> None:
        self._places.setdefault(place, {})[medium.key] = value
        self._save()

    def link(self, place: str, medium: Medium, url: str) -> None:
        self.add(place, medium, url)
        self._listener.say(f"Uploaded {medium.path}: {url}")

    def forget(self, place: str) -> None:
        if self._places.pop(place, None):
            self._save()

    def _save(self) -> None:
        try:
            if self._file:
                stored.save(self._file, _Record(self._places))
        except OSError as error:
            self._listener.warn(f"Cannot write {self._file} ({error.strerror}), so a retry will upload everything.")
            self._file = None

"""published.json: what is already uploaded, so that a retry sends only the rest."""

import contextlib
from pathlib import Path

from attrs import Factory, frozen

from proofkit._evidence import stored
from proofkit._publish.listener import Listener
from proofkit._publish.medium import Medium

FILE = "published.json"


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

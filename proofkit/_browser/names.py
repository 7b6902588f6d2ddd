"""The files of stills and recordings, named so that every system and artifact store can hold them."""

import hashlib
import re
import unicodedata
from typing import Literal

from proofkit._errors import UsageError
from proofkit._scenario import require

_UNPORTABLE = re.compile(r'[:?"*<>|]|(?i:^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$)))')  # the last: Windows' devices


class MediaNames:
    def __init__(self, kind: Literal["still", "recording"]) -> None:
        self._kind = kind
        self._stems: dict[str, str] = {}  # by name, as a file system that ignores case compares them

    def __contains__(self, name: str) -> bool:
        return name in self._stems

    def require_free(self, name: str) -> None:
        if require.name(f"a {self._kind}'s name", name) in self._stems:
            raise UsageError(f"There is already a {self._kind} named {name!r}. Give each its own name.")

    def claim(self, name: str) -> str:
        """Returns the file's path from the cell's folder."""
        stem = _UNPORTABLE.sub("_", name)
        if stem != name or _folded(stem) in self._stems.values():
            stem += "-" + hashlib.sha256(name.encode()).hexdigest()[:8]
        self._stems[name] = _folded(stem)
        return f"stills/{stem}.png" if self._kind == "still" else f"recordings/{stem}.mp4"


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()

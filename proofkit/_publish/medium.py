"""A picture or a video that the report shows."""

import re
from pathlib import Path
from typing import Self

from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._evidence import codec

_TYPES = {".gif": "image/gif", ".mp4": "video/mp4", ".png": "image/png"}


@frozen(kw_only=True)
class Medium:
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

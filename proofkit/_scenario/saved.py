"""Files that a scenario names, as editors, shells and browsers save them."""

import json
import os
import stat
import sys
import traceback
from pathlib import Path
from typing import Any

from proofkit._errors import UsageError
from proofkit._scenario import require

MAX_BYTES = 512 * 2**20

_PACKAGE = Path(__file__).parents[1]


def find(what: str, given: str | os.PathLike[str]) -> Path:
    """A relative path is taken from beside the calling scenario, where the plan hashes it, else from here."""
    if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in os.fspath(given):
        require.refuse(f"the {what}", "a file's path", given)
    path = Path(os.path.expanduser(given))
    places = list(dict.fromkeys(folder / path for folder in (*_callers_folder(), Path.cwd())))
    for place in places:
        if os.path.exists(place):
            return place
    raise UsageError(f"There is no {what} at {' or '.join(map(str, places))}. Correct the path.")


def _callers_folder() -> list[Path]:
    files = (Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe()))
    return next(([file.absolute().parent] for file in files if not file.is_relative_to(_PACKAGE)), [])


def read_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UsageError(f"{path} is not a file. Correct the path.")
        require_size(path, status.st_size)
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def require_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        limit = f"{MAX_BYTES // 2**20} MiB"
        raise UsageError(f"{path} holds {size:,} bytes, over the limit of {limit}. Record only what the proof needs.")


def decode(path: Path, content: bytes) -> str:
    if content.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path} is only a Git LFS pointer. Run `git lfs pull`.")
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise problem(path, line, "this is not UTF-8 or UTF-16 text. Save the file as UTF-8.") from None


def parse_json(path: Path, text: str, line: int = 1) -> Any:
    """`text` begins on `line` of the file."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cut_short = not text[error.pos :].strip() or error.msg.startswith("Unterminated")
        fault = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        remedy = "It seems to be cut short." if cut_short else "Correct it there."
        raise problem(path, line + error.lineno - 1, f"this is not JSON ({fault}). {remedy}") from None
    except (RecursionError, ValueError):
        raise problem(path, line, "this JSON is nested too deeply, or holds a number that is too long.") from None


def problem(path: Path, line: int, cause: str) -> UsageError:
    return UsageError(f"{path}, line {line}: {cause}")

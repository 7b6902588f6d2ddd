"""Keeping a report up to date inside a README or a pull request's body: --into."""

import re
import shutil
from pathlib import Path
from tempfile import NamedTemporaryFile

from proofkit._errors import UsageError

START, END = "<!-- proofkit:start -->", "<!-- proofkit:end -->"

_MARKER = re.compile(r"<!--[ \t]*proofkit:(?P<which>start|end)[ \t]*-->")
_FENCE = r"^ {0,3}(?P<fence>`{3,}|~{3,})[^`\n]*\n(?s:.*?)^ {0,3}(?P=fence)[`~]*[ \t\r]*$"
_MARKER_OR_CODE = re.compile(rf"{_FENCE}|`[^`\r\n]+`|{_MARKER.pattern}", re.MULTILINE)


def replace_section(file: Path, text: str) -> None:
    """Put `text` between the file's markers, adding them at its end if it has none. No other byte changes."""
    if (file.exists() and not file.is_file()) or not file.resolve().parent.is_dir():
        raise UsageError(f"--into needs a file in a folder that exists, and {file} is not one.")
    data = file.read_bytes() if file.exists() else b""
    if b"\0" in data:
        raise UsageError(f"{file} is UTF-16 or is not text, so --into left it as it is. Save it as UTF-8.")
    new = _spliced(data.decode(errors="surrogateescape"), text, file)
    _overwrite(file.resolve(), new.encode(errors="surrogateescape"))


def _spliced(old: str, text: str, file: Path) -> str:
    span = _section(old, file)
    ending = re.compile(r"\r\n|\n|\r")
    nearest = ending.search(old, span[0] if span else 0) or ending.search(old)
    newline = nearest[0] if nearest else "\n"
    # An app's output may quote a marker, and must not end the section the next time.
    inside = _MARKER.sub(lambda marker: marker[0].replace("proofkit:", "proofkit: "), text).strip("\n")
    inside = f"\n\n{inside}\n\n".replace("\n", newline)
    if span:
        return old[: span[0]] + inside + old[span[1] :]
    gap = "" if old in ("", "\ufeff") else newline if old.endswith(newline) else newline * 2
    return f"{old}{gap}{START}{inside}{END}{newline}"


def _section(old: str, file: Path) -> tuple[int, int] | None:
    """Where the text between the markers lies."""
    start = _next_marker(old, 0)
    if start is None:
        return None
    end = _MARKER.search(old, start.end())
    if start["which"] == "end":
        stray, problem = start, "an end marker with no start before it"
    elif end is None or end["which"] == "start":
        stray, problem = start, "a start marker with no end"
    elif extra := _next_marker(old, end.end()):
        stray, problem = extra, "another marker after the section"
    else:
        return start.end(), end.start()
    line = old.count("\n", 0, stray.start()) + 1
    raise UsageError(
        f"{file} has unbalanced markers: line {line} has {problem}. Nothing was changed.\n"
        f"Leave one {START} and, after it, one {END}."
    )


def _next_marker(old: str, position: int) -> re.Match[str] | None:
    """A marker that is shown as code is an example, and does not count."""
    return next((match for match in _MARKER_OR_CODE.finditer(old, position) if match["which"]), None)


def _overwrite(file: Path, data: bytes) -> None:
    """A full disk must not cost the user a README, and the file keeps its permissions."""
    file.touch()
    with NamedTemporaryFile(dir=file.parent, prefix=".proofkit-", delete=False) as draft:
        try:
            draft.write(data)
            draft.flush()
            shutil.copymode(file, draft.name)
            Path(draft.name).replace(file)
        finally:
            Path(draft.name).unlink(missing_ok=True)

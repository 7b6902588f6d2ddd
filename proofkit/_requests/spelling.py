"""A request's arguments, checked and spelt for the wire."""

import json
import mimetypes
import os
import re
import secrets
import string
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TypeAlias
from urllib.parse import quote, urlencode

from attrs import frozen

from proofkit._errors import UsageError
from proofkit._scenario import require

Scalar: TypeAlias = str | int | float | bool | None
Fields: TypeAlias = Mapping[str, Scalar | Sequence[Scalar]] | Sequence[tuple[str, Scalar]]
Content: TypeAlias = str | bytes | os.PathLike[str] | IO[bytes]
Upload: TypeAlias = Content | tuple[str, Content] | tuple[str, Content, str]
Files: TypeAlias = Mapping[str, Upload] | Sequence[tuple[str, Upload]]

_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


@frozen(repr=False)
class Body:
    content: bytes
    type: str | None = None


def method(given: str) -> str:
    if not isinstance(given, str) or not _TOKEN.fullmatch(given):
        require.refuse("method", 'one word, such as "GET"', given)
    return given.upper()


def target(what: str, path: str, params: Fields | None = None) -> str:
    """The path and query. What was written stays as it is, but for what cannot stand in a request line."""
    if not isinstance(path, str) or not path.startswith("/"):
        require.refuse(what, "a path on this server that starts with /", path)
    written = quote(path.partition("#")[0], safe=string.punctuation, errors="surrogatepass")
    if not (query := urlencode(_fields("params", params), quote_via=quote, errors="surrogatepass")):
        return written
    _, mark, literal = written.partition("?")
    return written + ("?" if not mark else "&" if literal and not literal.endswith("&") else "") + query


def headers(given: Mapping[str, Scalar] | None) -> dict[str, str | None]:
    """Each value as text, or None for a header that is to be left out."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise UsageError(f"headers must be a dict of names and values, not a {type(given).__name__}.")
    return {name: _header(name, value) for name, value in given.items()}


def body(json_body: object, data: str | bytes | Fields | None, files: Files | None) -> Body | None:
    if json_body is not None:
        if data is not None or files is not None:
            raise UsageError("A request has one body: pass json=, or data= and files=, but not both.")
        return Body(json.dumps(require.json_value("json", json_body)).encode(), "application/json")
    if files is not None:
        return _multipart(_fields("data, beside files,", data), files)
    if isinstance(data, bytes | bytearray):
        return Body(bytes(data))
    if isinstance(data, str):
        return Body(_utf8(data), "text/plain; charset=utf-8")
    if data is None:
        return None
    return Body(urlencode(_fields("data", data), errors="surrogatepass").encode(), "application/x-www-form-urlencoded")


def _header(name: str, value: Scalar) -> str | None:
    # No message here quotes what was given: it may be a credential that is not yet registered.
    if not isinstance(name, str) or not _TOKEN.fullmatch(name):
        raise UsageError("A header's name must be one word of ASCII, with no colon, space or line break.")
    if name.lower() in ("content-length", "transfer-encoding"):
        raise UsageError(f"The header {name} is worked out from the body. Leave it out.")
    if value is None:
        return None
    if not isinstance(value, str | int | float):
        raise UsageError(f"The header {name} must be a string or a number, not a {type(value).__name__}.")
    if _CONTROL.search(text := _scalar(name, value)):
        raise UsageError(f"The header {name} holds a line break or another control character. Strip it first.")
    return text.strip(" \t")


def _pairs(what: str, given: object) -> list[tuple[str, object]]:
    pairs = list(given.items()) if isinstance(given, Mapping) else given
    if not isinstance(pairs, list | tuple) or not all(isinstance(p, list | tuple) and len(p) == 2 for p in pairs):
        raise UsageError(f"{what} must be a dict, or a list of (name, value) pairs.")
    return [(require.text(f"each name in {what}", name), value) for name, value in pairs]


def _fields(what: str, given: object) -> list[tuple[str, str]]:
    """A list repeats its name, and None is left out."""
    return [
        (name, _scalar(f"{what}[{name!r}]", each))
        for name, value in ([] if given is None else _pairs(what, given))
        for each in (value if isinstance(value, list | tuple) else [value])
        if each is not None
    ]


def _scalar(what: str, value: object) -> str:
    if not isinstance(value, str | int | float):
        raise UsageError(f"{what} must be a string, a number or a boolean, not a {type(value).__name__}.")
    return value if isinstance(value, str) else json.dumps(require.json_value(what, value))


def _multipart(fields: Sequence[tuple[str, str]], files: Files) -> Body:
    def parts() -> Iterator[tuple[str, bytes]]:
        for name, value in fields:
            yield f"name={_quoted(name)}", _utf8(value)
        for name, upload in _pairs("files", files):
            filename, content, kind = _upload(name, upload)
            yield f"name={_quoted(name)}; filename={_quoted(filename)}\r\nContent-Type: {kind}", content

    boundary = secrets.token_hex(16)
    content = b"".join(
        _utf8(f"--{boundary}\r\nContent-Disposition: form-data; {about}\r\n\r\n") + part + b"\r\n"
        for about, part in parts()
    )
    return Body(content + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}")


def _upload(field: str, upload: object) -> tuple[str, bytes, str]:
    what = f"files[{field!r}]"
    if isinstance(upload, tuple) and len(upload) in (2, 3):
        filename, source, *kinds = upload
    else:
        path = upload if isinstance(upload, os.PathLike) else getattr(upload, "name", None)
        filename, source, kinds = Path(path).name if isinstance(path, str | os.PathLike) else field, upload, []
    require.text(f"the file name in {what}", filename, empty=True)
    kind = _header("Content-Type", kinds[0]) if kinds else mimetypes.guess_type(filename)[0]
    return filename, _content(what, source), kind or "application/octet-stream"


def _content(what: str, source: object) -> bytes:
    try:
        if isinstance(source, os.PathLike):
            return Path(source).read_bytes()
        content = source.read() if hasattr(source, "read") else source
    except OSError as error:
        raise UsageError(f"{what} cannot be read: {error}.") from None
    if not isinstance(content, str | bytes):
        raise UsageError(f"{what} must be a Path, bytes, text, an open file or (file name, one of those).")
    return _utf8(content) if isinstance(content, str) else content


def _quoted(name: str) -> str:
    """As browsers spell a field's or a file's name."""
    return '"' + re.sub(r'["\r\n]', lambda match: quote(match[0]), name) + '"'


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")

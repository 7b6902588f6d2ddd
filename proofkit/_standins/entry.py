"""One entry of a HAR. Browsers differ in what they leave out, and in how they say so."""

import base64
import contextlib
import json
import re
import zlib
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeAlias, TypeVar
from urllib.parse import urlencode, urlsplit

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._scenario import saved
from proofkit._standins import matching

T = TypeVar("T")
Pairs: TypeAlias = tuple[tuple[str, str], ...]
Attachments: TypeAlias = Callable[[str], bytes | None]

_FIREFOX_LIMIT = 2**20
_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}


class BadEntry(Exception):
    """An entry that cannot be read. The text goes on from "entry 3"."""


@frozen(eq=False)
class HarEntry:
    url: str
    host: str
    began: float  # as Unix time; 0 if the HAR does not say
    asked: matching.Asked
    request_headers: Pairs
    status: int  # under 200 if no answer came, or the connection went on in another protocol
    headers: Pairs
    body: bytes | None  # None if there was one that the HAR left out
    encoding: str  # the Content-Encoding that `body` is still in
    cut_short: bool
    cookies: Pairs


def recording(entry: Json, attachment: Attachments) -> HarEntry | None:
    """None for what is not HTTP, such as a data: URL."""
    if not isinstance(entry, dict):
        raise BadEntry("is not an object. Remove it.")
    request, response = _member(entry, "request", dict), _member(entry, "response", dict, {})
    method, url = _member(request, "method", str).upper(), _member(request, "url", str)
    try:
        parts = urlsplit(url)
    except ValueError:
        raise BadEntry('has a "url" that is not valid. Correct or remove the entry.') from None
    if parts.scheme not in ("http", "https", ""):
        return None
    if not parts.query and (listed := _pairs(request, "queryString")):
        parts = parts._replace(query=urlencode(listed, errors="replace"))
    request_headers, headers, status = _pairs(request, "headers"), _pairs(response, "headers"), _status(response)
    content = _member(response, "content", dict, {})
    if not header(headers, "content-type") and "/" in (kind := _member(content, "mimeType", str, "")):
        headers += () if kind == "x-unknown" else (("Content-Type", kind),)
    if not header(headers, "location") and (target := _member(response, "redirectURL", str, "")):
        headers += (("Location", target),)
    request_body, request_type = _posted(request, request_headers, attachment)
    sent = {name.lower(): value for name, value in request_headers} | {"content-type": request_type}
    body = b"" if method == "HEAD" or status in (204, 205, 304) else _answer(status, headers, content, attachment)
    unpacked, encoding = _unpacked(body, headers) if body else (body, "")
    return HarEntry(
        url=parts.geturl(),
        host=parts.netloc.rpartition("@")[2].lower(),
        began=_began(entry),
        asked=matching.Asked(matching.route(method, parts.path), matching.query(parts.query), sent, request_body),
        request_headers=request_headers,
        status=status,
        headers=headers,
        body=unpacked,
        encoding=encoding,
        cut_short=unpacked is body and _is_cut_short(body or b"", headers, content),
        cookies=_pairs(request, "cookies") + _pairs(response, "cookies"),
    )


def header(headers: Pairs, name: str) -> str:
    return next((value for known, value in headers if known.lower() == name), "")


def _began(entry: dict[str, Json]) -> float:
    try:
        return datetime.fromisoformat(entry["startedDateTime"]).timestamp()
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0


def _status(response: dict[str, Json]) -> int:
    status = response.get("status", 0)
    if not re.fullmatch(r"-1|\d{1,3}", str(status), re.ASCII):
        raise BadEntry('has a "status" that is not an HTTP status. Correct or remove the entry.')
    return int(status)


def _posted(request: dict[str, Json], headers: Pairs, attachment: Attachments) -> tuple[bytes | None, str]:
    posted = _member(request, "postData", dict, {})
    content_type = header(headers, "content-type") or _member(posted, "mimeType", str, "")
    if body := _body(posted, content_type, attachment):
        return body, content_type
    if fields := _pairs(posted, "params"):
        return urlencode(fields, errors="replace").encode(), matching.FORM
    return None if _has_length(request.get("bodySize"), header(headers, "content-length")) else b"", content_type


def _answer(status: int, headers: Pairs, content: dict[str, Json], attachment: Attachments) -> bytes | None:
    if body := _body(content, header(headers, "content-type"), attachment):
        return body
    size, length = content.get("size"), header(headers, "content-length")
    if 300 <= status < 400 or length == "0":
        return b""
    unknown = body is None and (size == -1 or "_file" in content)  # Playwright, when it is told to omit content
    return None if unknown or _has_length(size, length) else b""


def _unpacked(body: bytes, headers: Pairs) -> tuple[bytes, str]:
    """The body, and the encoding that it is still in. Browsers store it decoded, and some proxies as it came."""
    encoding, length = header(headers, "content-encoding").lower(), header(headers, "content-length")
    if encoding in ("", "identity") or length not in ("", str(len(body))):
        return body, ""
    if encoding in ("gzip", "x-gzip", "deflate") and "gzip" not in header(headers, "content-type"):
        for window in (32 + zlib.MAX_WBITS, -zlib.MAX_WBITS):  # with a header, or bare
            with contextlib.suppress(zlib.error):
                unpacker = zlib.decompressobj(window)
                unpacked = unpacker.decompress(body, saved.MAX_BYTES)
                if unpacker.eof and not unpacker.unused_data:
                    return unpacked, ""
    textual = re.search("json|xml|text/", header(headers, "content-type"))
    packed = re.search(rb"[\x00-\x08\x0e-\x1a]", body) if textual else length
    return body, encoding if packed and "utf-16" not in header(headers, "content-type").lower() else ""


def _is_cut_short(body: bytes, headers: Pairs, content: dict[str, Json]) -> bool:
    length = "" if header(headers, "content-encoding") else header(headers, "content-length")
    sizes = [int(size) for size in (length, str(content.get("size"))) if re.fullmatch(r"\d{1,18}", size, re.ASCII)]
    if not body or length == str(len(body)):
        return False
    # Firefox may give the size of what it kept. Three bytes may be a byte order mark that decoding dropped.
    at_limit = _FIREFOX_LIMIT in (len(body), len(str(content.get("text"))))
    if not at_limit and max(sizes, default=0) <= len(body) + 3:
        return False
    try:  # JSON that is closed is whole, though someone edited it
        return not isinstance(json.loads(body), dict | list)
    except (ValueError, RecursionError):
        return True


def _has_length(*sizes: Json) -> bool:
    return any(re.fullmatch(r"[1-9]\d*", str(size)) for size in sizes)


def _body(holder: dict[str, Json], content_type: str, attachment: Attachments) -> bytes | None:
    if name := _member(holder, "_file", str, ""):
        return attachment(name)
    if holder.get("text") is None:
        return None
    text = _member(holder, "text", str)
    encoding = "hex" if holder.get("_isBinary") else _member(holder, "encoding", str, "").lower()  # Polly.JS up to 5
    if encoding not in ("base64", "hex"):
        return _encoded(text, content_type)
    try:
        # Polly.JS keeps a compressed body as a JSON list of the chunks in which it came.
        chunks = json.loads(text) if text.startswith("[") else [text]
        return b"".join(map(bytes.fromhex if encoding == "hex" else _from_base64, chunks))
    except (ValueError, TypeError, RecursionError):
        raise BadEntry(f'has a body that is marked "{encoding}" but is not. Correct or remove the entry.') from None


def _from_base64(text: str) -> bytes:
    digits = "".join(str.split(text)).rstrip("=")
    return base64.b64decode(digits + "=" * (-len(digits) % 4), b"-_", validate=True)


def _encoded(text: str, content_type: str) -> bytes:
    """A HAR holds text already decoded, so it is put back in the charset that its header names."""
    charset = re.search(r'charset="?([\w.:-]+)', content_type, re.IGNORECASE)
    try:
        return text.encode(charset[1] if charset else "utf-8")
    except (LookupError, UnicodeError):
        return text.encode(errors="replace")


def _pairs(holder: dict[str, Json], name: str) -> Pairs:
    listed = _member(holder, name, list, [])
    if not all(isinstance(each, dict) and "name" in each for each in listed):
        raise BadEntry(f'has "{name}" that are not objects with a "name" and a "value". Correct or remove the entry.')
    return tuple((_text(each["name"]), _text(each.get("value"))) for each in listed)


def _text(value: Json) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _member(holder: dict[str, Any], name: str, kind: type[T], default: T | None = None) -> T:
    value = default if holder.get(name) is None else holder[name]
    if not isinstance(value, kind):
        raise BadEntry(f'needs {_KINDS[kind]} as its "{name}". Correct or remove the entry.')
    return value

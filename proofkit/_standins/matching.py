"""When two requests are the same: each part is brought to a form in which spelling and order no longer show."""

import json
import re
from collections.abc import Hashable
from decimal import Decimal
from email.parser import Parser
from typing import TypeAlias
from urllib.parse import unquote_to_bytes

from proofkit._evidence.events import Json

Route: TypeAlias = tuple[str, tuple[bytes, ...]]
Query: TypeAlias = tuple[tuple[bytes, bytes], ...]

FORM = "application/x-www-form-urlencoded"


def route(method: str, path: str) -> Route:
    return method, tuple(map(_unquoted, path.removeprefix("/").split("/")))


def query(text: str) -> Query:
    fields = (field.replace("+", " ").partition("=") for field in text.split("&") if field)
    return tuple(sorted((_unquoted(name), _unquoted(value)) for name, _, value in fields))


def body(content: bytes, content_type: str) -> Hashable:
    """JSON is known by its content, since clients label it carelessly."""
    try:
        return "json", _canonical(json.loads(content, parse_float=Decimal, parse_constant=str.encode))
    except (ValueError, RecursionError, ArithmeticError):
        pass
    if content and content_type.lower().startswith(FORM):
        return "form", query(content.decode(errors="surrogateescape"))
    if content_type.lower().startswith("multipart/") and (fields := _parts(content)):
        return "form", fields
    return content


def _canonical(value: Json) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _canonical(member)) for name, member in value.items())
    if isinstance(value, list):
        return ("list", *map(_canonical, value))
    return ("bool", value) if isinstance(value, bool) else value


def _parts(content: bytes) -> Query:
    """A multipart body's fields. The boundary, which is random, is read from the body itself."""
    text = content.decode("latin-1")  # the one way for any byte to get through the mail parser
    if not (first := re.match(r'\s*--([^\r\n"]+)', text)):
        return ()
    whole = Parser().parsestr(f'Content-Type: multipart/mixed; boundary="{first[1]}"\r\n\r\n{text}')
    fields = []
    for part in whole.walk():
        if not part.is_multipart():
            names = (part.get_param(each, "", "content-disposition") for each in ("name", "filename"))
            label = "\0".join(map(str, names)).rstrip("\0")
            fields.append((label.encode("latin-1"), str(part.get_payload()).encode("latin-1")))
    return tuple(sorted(fields))


def _unquoted(text: str) -> bytes:
    try:
        return unquote_to_bytes(text.encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        return unquote_to_bytes(text.encode(errors="surrogatepass"))

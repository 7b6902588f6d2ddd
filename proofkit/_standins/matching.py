"""When two requests are the same: each part is brought to a form in which spelling and order no longer show."""

import json
import re
from collections.abc import Hashable, Iterable
from decimal import Decimal
from email.parser import Parser
from functools import cached_property
from typing import TypeAlias
from urllib.parse import unquote_to_bytes

from attrs import frozen

from proofkit._evidence.events import Json
from proofkit._secrets import is_credential_name

Route: TypeAlias = tuple[str, tuple[bytes, ...]]
Query: TypeAlias = tuple[tuple[bytes, bytes], ...]

FORM = "application/x-www-form-urlencoded"

_GRAPHQL_QUERY = re.compile(r"(?!.*\bmutation\b)\s*(query\b|fragment\b|\{)", re.DOTALL)
_ANY_SUBJECT = re.compile(rb"|api|rest|v\d+|\d+")


@frozen(eq=False)
class Asked:
    """A request, recorded or received."""

    route: Route
    query: Query
    headers: dict[str, str]  # by lower-case name
    content: bytes | None  # None if there was a body that the HAR left out

    def __str__(self) -> str:
        return f"{self.route[0]} /{b'/'.join(self.route[1]).decode(errors='replace')}"

    @cached_property
    def body(self) -> Hashable:
        return None if self.content is None else body(self.content, self.headers.get("content-type", ""))

    @cached_property
    def credentials(self) -> frozenset[str]:
        """The names of the headers that hold one."""
        return frozenset(name for name, value in self.headers.items() if _is_credential(name, value))

    @property
    def writes(self) -> bool:
        return self.route[0] not in ("GET", "HEAD", "OPTIONS")

    @property
    def only_asks(self) -> bool:
        """Whether its protocol says that it changes nothing: a GraphQL query, or a client's request for a token."""
        match self.body:
            case ("form", tuple(fields)):
                return (b"grant_type", b"client_credentials") in fields
            case ("json", frozenset(members)):
                return bool(_GRAPHQL_QUERY.match(str(dict(members).get("query"))))
        return False

    @property
    def conditional(self) -> bool:
        return "if-none-match" in self.headers or "if-modified-since" in self.headers

    @property
    def range(self) -> str:
        return self.headers.get("range", "").replace(" ", "").lower()


def subject(path: Iterable[bytes]) -> frozenset[bytes]:
    """The words of a path that say what it is about: "orders" and "items" of /api/v2/orders/7/items.json."""
    words = (segment.lower().partition(b".")[0] for segment in path)
    return frozenset(word.removesuffix(b"s") for word in words if not _ANY_SUBJECT.fullmatch(word))


def related(one: frozenset[bytes], other: frozenset[bytes]) -> bool:
    return one == other or not one.isdisjoint(other)


def _is_credential(name: str, value: str) -> bool:
    if name == "cookie":
        cookies = re.findall(r"([^=; ]+)=[^;]", value)
        return any(is_credential_name(cookie) or re.search("(?i)sess|sid$", cookie) for cookie in cookies)
    named = is_credential_name(name) and not re.search("idempoten|^sec-|^access-control-", name)
    return named and value.strip().lower() not in ("", "bearer", "basic", "token")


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

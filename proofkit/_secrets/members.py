"""Finding the credentials in what an app hands to an agent, and in what was recorded."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, unquote

from proofkit._secrets.names import MIN_SECRET_LENGTH, header_secrets, is_credential_name, url_passwords
from proofkit._secrets.secret import Secret

_RANDOM = re.compile(
    r"(?=.*\d)(?=.*[A-Za-z])[\w+=.~-][\w+/=.~-]{19,}|(?=.*[a-z])(?=(?:.*[A-Z]){5})[\w-]{20,}", re.ASCII
)
_PLAIN_KEY = re.compile(r"(?i)(?!.*(?:api|access|auth|private|secret|licen[sc]e|session)).*key")
_MEMBER = re.compile(r'"([\w-]{1,60}+)"\s*+:\s*+\[?\s*+"([^"\\]*+(?:\\.[^"\\]*+)*)"')
_PARAMETER = re.compile(r"""[?&]([\w-]{1,60}+)=([^&#\s"'<>\\]+)""")
_SETTING = re.compile(
    r"""(?<![\w\[-])([\w-]{1,60}+)["']? ?[=:] ?["']?(?:(?i:bearer|basic|token) )?(?=([\w+/=.~-]{20,}+))"""
)

# Each begins with fixed letters, which lets the regex engine skip through megabytes.
_SHAPES = [
    re.compile(rf"{prefix}(?<![A-Za-z0-9]{prefix}){rest}", re.ASCII)
    for prefix, rest in {
        "eyJ": r"[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+",
        "sk": r"(?:-(?=[\w-]*\d)|_live_|_test_)[\w-]{20,}+",
        "gh": r"[opsur]_\w{30,}+",
        "github_pat_": r"\w{30,}+",
        "xox": r"[abcprs]-[\w-]{20,}+",
        "AKIA": r"[A-Z0-9]{16}\b",
        "AIza": r"[\w-]{35}(?![\w-])",
    }.items()
]
_MAYBE = re.compile(r"(?i)code|sid|session|sig|.*signature")

_is_credential_name = lru_cache(maxsize=4096)(is_credential_name)


def looks_random(value: str) -> bool:
    return len(value) <= 4096 and bool(_RANDOM.fullmatch(value))


def in_headers(headers: Iterable[tuple[str, str]]) -> Iterator[Secret]:
    for name, value in headers:
        if _is_credential_name(name):
            yield from (Secret(name, secret) for secret in header_secrets(name, value))
        elif _has_scheme(value):
            yield from (Secret(name, secret) for secret in header_secrets("authorization", value))


def in_members(members: Iterable[tuple[str, Any]]) -> Iterator[Secret]:
    """Data is full of keys and codes that open nothing, such as a sort key, so those count only if they look random."""
    for name, value in members:
        if _may_hold_one(name) and isinstance(value, str) and len(value) >= MIN_SECRET_LENGTH:
            if _has_scheme(value):
                yield from in_headers([(name, value)])
            elif looks_random(value) or (_is_credential_name(name) and not _PLAIN_KEY.fullmatch(name)):
                yield Secret(name, value)


def by_shape(text: str) -> Iterator[Secret]:
    """JSON Web Tokens, and the keys of services that give theirs a prefix."""
    return (Secret("token", token) for shape in _SHAPES for token in shape.findall(text))


def in_text(text: str) -> Iterator[Secret]:
    """JSON members and URLs, wherever they stand: in a document, a stream of events or a page's script."""
    for name, literal in _MEMBER.findall(text):
        if _may_hold_one(name):
            yield from in_members([(name, _unescaped(literal))])
        if '\\":' in literal:  # JSON inside a string
            yield from in_text(_unescaped(literal))
    yield from in_members((name, unquote(value)) for name, value in _PARAMETER.findall(text))
    yield from _passwords(text)
    yield from by_shape(text)


def in_prose(text: str) -> Iterator[Secret]:
    """Also the lines of a .env file or a curl command. Code has such lines too, so the value must look random."""
    yield from in_text(text)
    yield from in_members((name, value) for name, value in _SETTING.findall(text) if looks_random(value))


def in_url(url: str) -> Iterator[Secret]:
    yield from _passwords(url)
    for parameters in re.split("[?#]", url)[1:]:
        # A + is a space to one reader and a + to another.
        yield from in_members([*parse_qsl(parameters), *parse_qsl(parameters.replace("+", "%2B"))])


def in_command(words: Sequence[str]) -> Iterator[Secret]:
    """`--token X`, `--token=X`, `TOKEN=X`, `--header "Authorization: X"` and URLs."""
    yield from in_members((flag.lstrip("-"), value) for flag, value in pairwise(words) if flag.startswith("-"))
    for word in words:
        yield from in_url(word)
        yield from by_shape(word)
        if assignment := re.fullmatch(r"-*([\w-]+)(?:=|: ?)(.+)", word):
            yield from in_members([(assignment[1], assignment[2])])


@lru_cache(maxsize=4096)
def _may_hold_one(name: str) -> bool:
    return is_credential_name(name) or bool(_MAYBE.fullmatch(name))


def _has_scheme(value: str) -> bool:
    return value[:7].lower().startswith(("bearer ", "basic ")) and value.count(" ") == 1 and "realm" not in value


def _passwords(text: str) -> Iterator[Secret]:
    return (Secret("password", unquote(password)) for password in url_passwords(text))


def _unescaped(literal: str) -> str:
    try:
        return str(json.loads(f'"{literal}"'))
    except ValueError:
        return literal

"""Telling a credential by its name."""

import base64
import re
from collections.abc import Iterator

MIN_SECRET_LENGTH = 8  # redacting anything shorter would rewrite ids and ordinary words

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL = re.compile(
    r"auth|authorization|bearer|cookies?|credentials?|csrf|xsrf|jwt|pass|pat|sessionid"
    r"|(api|access|private|secret|license)?key|\w*(token|secret|password|passwd|passphrase)"
)
# A last word like these makes a name describe a credential, not hold one: SSH_AUTH_SOCK, token_type.
_ABOUT = {"at", "count", "dir", "endpoint", "file", "name", "path", "sock", "type", "uri", "url"}


def is_credential_name(name: str) -> bool:
    """Whether a header, variable, parameter or JSON member of this name holds a credential: X-Key, but not keyboard."""
    parts = [part.lower() for part in _WORD.findall(name)]
    return any(map(_CREDENTIAL.fullmatch, parts)) and parts[-1] not in _ABOUT


def header_secrets(name: str, value: str) -> Iterator[str]:
    """The secrets in a header: its value, and the parts of it that an app may show alone."""
    if not is_credential_name(name):
        return
    yield value
    yield from (part for part in _parts(name.lower(), value.strip()) if len(part) >= MIN_SECRET_LENGTH)


def _parts(name: str, value: str) -> Iterator[str]:
    if "cookie" in name:
        pairs = value.split(";")
        yield from (pair.partition("=")[2].strip(' "') for pair in (pairs[:1] if name == "set-cookie" else pairs))
        return
    scheme, _, credential = value.partition(" ")
    yield credential.strip()
    if scheme.lower() == "basic":
        try:
            yield base64.b64decode(credential).decode().partition(":")[2]
        except ValueError:
            return


def url_passwords(text: str) -> list[str]:
    """The passwords of URLs such as postgres://app:PASSWORD@db/app."""
    return re.findall(r"://[^\s:/@]*:([^\s/@]+)@", text)

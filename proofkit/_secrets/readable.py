"""What the detector can read. A secret may be anywhere in the rest, so that is never published."""

import re

_BINARY = re.compile(r"[\x00-\x07\x0e-\x19\x1c-\x1f]")  # UTF-16 without a byte order mark is valid UTF-8
# Base64 that is longer than a digest, is a line of a wrapped block, or begins as a gzip or a zip does.
_PACKED = re.compile(
    r"(?<![A-Za-z0-9+/])(?=[a-z0-9+/]*+[A-Z])(?=[A-Z0-9+/]*+[a-z])"
    r"(?:[A-Za-z0-9+/]{100,}+"
    r"|(?:^|(?<=[ \t\"']))[A-Za-z0-9+/]{60,}+(?=[\"',\r]*+$)"
    r"|(?:H4sI|UEsDB)[A-Za-z0-9+/]{8,}+)=*+",
    re.MULTILINE,
)
# A HAR's body may be short, and compressed in a way that has no signature.
_ENCODED_BODY = re.compile(r'(?i)"encoding"\s*+:\s*+"(?:base64|hex)"|"_isBinary"\s*+:\s*+true')


def as_text(content: bytes) -> str | None:
    """None unless the content is UTF-8 text."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if _BINARY.search(text) else text


def has_packed_data(text: str) -> bool:
    return bool(_PACKED.search(text) or _ENCODED_BODY.search(text))


def without_packed_data(text: str) -> str:
    return _PACKED.sub("[packed data]", text)

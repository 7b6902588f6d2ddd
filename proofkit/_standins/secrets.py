"""The credentials in a recording."""

import re
from collections.abc import Iterator

from proofkit._secrets import members
from proofkit._secrets.names import MIN_SECRET_LENGTH
from proofkit._secrets.secret import Secret
from proofkit._standins.entry import HarEntry, header

_FORM = re.compile(r"[\w%.\[\]-]+=[^\s&]*(?:&[^\s&]*)*\s*")
_PART = re.compile(r'; name="([^"\r\n]{1,80})"\r?\n\r?\n([^\r\n]+)')
_TAG = re.compile(r"<(?:input|meta)\s[^<>]{1,2000}>")
_ATTRIBUTE = re.compile(r"""\s(name|value|content)=["']([^"']*)""")
_CODE = ("javascript", "ecmascript", "css", "image/", "font/", "audio/", "video/", "wasm")


def secrets(recording: HarEntry) -> Iterator[Secret]:
    headers = (*recording.request_headers, *recording.headers)
    yield from members.in_url(recording.url)
    for name, value in headers:
        if not name.lower().startswith("access-control-"):
            yield from members.in_headers((name, line) for line in value.split("\n"))
        if "?" in value or "#" in value:
            yield from members.in_url(value)
    yield from (Secret(name, value) for name, value in recording.cookies if len(value) >= MIN_SECRET_LENGTH)
    yield from members.by_shape(" ".join([recording.url, *(value for _, value in headers)]))
    yield from _in_body(recording.asked.content, recording.asked.headers["content-type"])
    yield from _in_body(recording.body, header(recording.headers, "content-type"))


def _in_body(body: bytes | None, content_type: str) -> Iterator[Secret]:
    # Scripts are full of words like "password" with a label, not a credential, after them.
    if not body or any(kind in content_type for kind in _CODE):
        return
    text = body.decode(errors="replace")
    yield from members.in_text(text)
    if _FORM.fullmatch(text):
        yield from members.in_url(f"?{text.strip()}")
    if "multipart" in content_type:
        yield from members.in_members(_PART.findall(text))
    if "html" in content_type:
        tags = (dict(_ATTRIBUTE.findall(tag)) for tag in _TAG.findall(text))
        yield from members.in_members((tag.get("name", ""), tag.get("value") or tag.get("content")) for tag in tags)

"""Finding where HTTP/1 messages begin and end.

An HTTP library would refuse, mend or respell what it reads. A link must pass on the very bytes, right or wrong.
"""

import re
from collections.abc import AsyncIterator
from http import HTTPStatus

from attrs import frozen

from proofkit._faults.links.stream import CHUNK, Stream
from proofkit._scenario.effects import Respond

REQUEST = re.compile(rb"(\S+) +(\S+) +HTTP/1\.(\d)\r?\n")
ANSWER = re.compile(rb"HTTP/1\.\d +(\d{3})\b")

_BLANK = (b"\r\n", b"\n", b"")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]+")


@frozen
class Head:
    lines: tuple[bytes, ...]  # each with its line break

    @classmethod
    async def read(cls, source: Stream, first: bytes) -> "Head":
        lines = [first]
        while lines[-1] not in _BLANK:
            lines.append(await source.line())
        return cls(tuple(lines))

    def __bytes__(self) -> bytes:
        return b"".join(self.lines)

    def values(self, name: bytes) -> list[bytes]:
        fields = (line.lower().partition(b":") for line in self.lines[1:])
        return [value.strip() for field, _, values in fields if field == name for value in values.split(b",")]

    def replace(self, name: bytes, line: bytes) -> "Head":
        return Head(tuple(line if each.lower().startswith(name + b":") else each for each in self.lines))

    @property
    def is_chunked(self) -> bool:
        return self.values(b"transfer-encoding")[-1:] == [b"chunked"]

    def length(self, otherwise: int | None) -> int | None:
        """None if the body ends with its last chunk, or with the connection."""
        if self.values(b"transfer-encoding"):
            return None
        if lengths := self.values(b"content-length"):
            return int(lengths[0]) if lengths[0].isdigit() else None
        return otherwise


async def content(source: Stream, length: int | None) -> AsyncIterator[bytes]:
    while length != 0 and (data := await source.receive(length or CHUNK)):
        length = length and length - len(data)
        yield data


async def chunks(source: Stream) -> AsyncIterator[tuple[bytes, bytes, bytes]]:
    """A chunked body's bytes, as (framing, content, ending), of which one is not empty. Trailers are in the ending."""
    while line := await source.line():
        if not (digits := _CHUNK_SIZE.match(line)):  # broken, so its end cannot be known
            yield b"", b"", line
            async for data in content(source, None):
                yield b"", b"", data
        elif size := int(digits[0], 16):
            yield line, b"", b""
            async for data in content(source, size):
                yield b"", data, b""
            yield await source.line(), b"", b""
        else:
            yield b"", b"", bytes(await Head.read(source, line))
            return


def response(effect: Respond, method: bytes, *, closing: bool) -> bytes:
    has_body = effect.status not in (204, 304)
    body = effect.body.encode(errors="replace") if has_body else b""
    usual = {"Content-Type": "text/plain; charset=utf-8", "Content-Length": str(len(body))} if has_body else {}
    usual |= {"Connection": "close"} if closing else {}
    given = effect.headers or {}
    headers = {name: value for name, value in usual.items() if name.lower() not in map(str.lower, given)} | {**given}
    phrase = next((status.phrase for status in HTTPStatus if status == effect.status), "")
    lines = [f"HTTP/1.1 {effect.status} {phrase}", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode(errors="replace") + (b"" if method == b"HEAD" else body)

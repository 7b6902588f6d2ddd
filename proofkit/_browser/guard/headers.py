"""Adding a server's headers to the requests on one connection to it.

Done on the wire, they reach WebSockets and workers too, cause no CORS preflight, and cannot follow a redirect away.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Mapping

from proofkit._scenario import require

CHUNK = 1 << 16
REQUEST_LINE = re.compile(rb"(\S+) (/\S*) HTTP/1\.[01]\r\n")
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def checked(headers: Mapping[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not _TOKEN.fullmatch(name) or re.search(r"[\r\n\0]", value):
            require.refuse("each header", "a plain name with a value of one line", name)
    return dict(headers)


async def unchanged(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    while data := await reader.read(CHUNK):
        yield data


async def with_headers(reader: asyncio.StreamReader, headers: Mapping[str, str]) -> AsyncIterator[bytes]:
    # Whatever does not begin like a request is TLS.
    while (data := await reader.read(1)).isalpha():
        request_line, *lines = (data + await reader.readuntil(b"\r\n\r\n"))[:-4].split(b"\r\n")
        fields = {name.lower(): value.strip() for name, _, value in (line.partition(b":") for line in lines)}
        yield b"\r\n".join([request_line, *_merged(lines, fields, headers), b"", b""])
        if b"upgrade" in fields or b"transfer-encoding" in fields:  # the last request that this connection carries
            data = b""
            break
        left = int(fields.get(b"content-length", 0))
        while left and (body := await reader.read(min(left, CHUNK))):
            left -= len(body)
            yield body
    yield data
    async for data in unchanged(reader):
        yield data


def _merged(lines: list[bytes], fields: Mapping[bytes, bytes], headers: Mapping[str, str]) -> list[bytes]:
    """The server's headers replace the browser's, except that both keep their cookies."""
    replaced = {name.lower().encode() for name in headers}
    merged = [line for line in lines if line.partition(b":")[0].lower() not in replaced]
    for name, value in headers.items():
        jar = b"; " + fields[b"cookie"] if name.lower() == "cookie" and b"cookie" in fields else b""
        merged.append(f"{name}: {value}".encode() + jar)
    return merged

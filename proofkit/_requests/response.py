"""What came back from a request, if anything did."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import field, frozen

from proofkit._errors import ProofkitError
from proofkit._requests.wire import MAX_BODY_BYTES, Failure, RawResponse

_FAILURES = {"refused": "was refused", "reset": "was reset", "timeout": "timed out"}


class _Headers(Mapping[str, str]):
    """Names are looked up in any case. A header that came several times has its values joined by commas."""

    def __init__(self, headers: Iterable[tuple[str, str]] = ()) -> None:
        self._values: dict[str, list[str]] = {}
        for name, value in headers:
            self._values.setdefault(name, []).append(value)

    def __getitem__(self, name: str) -> str:
        return ", ".join(self._values[name.lower()])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return repr(dict(self))


@frozen
class Response:
    """A server's answer. If none came, `status` is None and `error` is "refused", "reset" or "timeout"."""

    status: int | None
    error: Failure | None
    headers: Mapping[str, str] = field(repr=False)
    text: str = field(repr=False)
    _request: str = field(repr=False, eq=False)

    def __bool__(self) -> bool:
        """Whether an answer came, so that waiting until `server.get(...)` is true does not end at a refusal."""
        return self.error is None

    def json(self) -> Any:
        try:
            return json.loads(self.text.removeprefix("\ufeff"))
        except ValueError:
            remedy = "Look at its status and text first, or pass expect=."
            raise ProofkitError(f"{self._request} {outcome(self)}, so there is no JSON to read. {remedy}") from None


def response(request: str, answer: RawResponse | Failure) -> Response:
    """`request` is how messages speak of it."""
    if isinstance(answer, str):
        return Response(None, answer, _Headers(), "", request)
    headers = _Headers(answer.headers)
    return Response(answer.status, None, headers, _text(_unpacked(answer.body, headers), headers), request)


def outcome(answered: Response) -> str:
    if answered.error:
        return _FAILURES[answered.error]
    kind = answered.headers.get("content-type", "text").partition(";")[0]
    return f"answered {answered.status} with " + (
        f"{len(answered.text):,} characters of {kind}" if answered.text else "no body"
    )


def _unpacked(body: bytes, headers: Mapping[str, str]) -> bytes:
    if not body or headers.get("content-encoding", "").lower() not in ("gzip", "deflate"):
        return body
    try:
        unpacked = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        raise ProofkitError("its answer is not compressed as its Content-Encoding says") from None
    if len(unpacked) > MAX_BODY_BYTES:
        raise ProofkitError(f"its answer unpacks to more than the limit of {MAX_BODY_BYTES // 2**20} MB")
    return unpacked


def _text(body: bytes, headers: Mapping[str, str]) -> str:
    charset = re.search(r'charset="?([\w-]+)', headers.get("content-type", ""), re.IGNORECASE)
    try:
        return body.decode(charset[1] if charset else "utf-8", errors="replace")
    except (LookupError, UnicodeError):
        return body.decode(errors="replace")

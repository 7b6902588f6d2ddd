"""One server as its requests see it: where it is, the headers that it always gets, and the secrets that pass."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol
from urllib.parse import unquote

from proofkit._evidence.journal import Journal
from proofkit._processes import listeners
from proofkit._requests import cookies, wire
from proofkit._requests.response import Response
from proofkit._requests.spelling import Body
from proofkit._secrets import MIN_SECRET_LENGTH, is_credential_name, secrets_in_settings
from proofkit._version import __version__


class Interference(Protocol):
    """What the cell's schedule does to the scenario's own requests and commands."""

    deliver: Callable[[Callable[[], Response]], Response]  # calls what sends a request, twice for a double click

    def is_omitted(self) -> bool:
        """Whether the present step's request is never to arrive."""

    def excuses(self) -> bool:
        """Whether the scenario goes on after a status that it did not expect."""

    def is_stuck(self) -> bool:
        """Whether the app can be seen to wait for ever, so that the timeout need not be waited out."""

    def hang_up(self, server: str, method: str, target: str, size: int) -> wire.Stage | None:
        """Where the client is to hang up, if at all."""


class Origin:
    def __init__(
        self,
        journal: Journal,
        name: str,
        port: int,
        headers: Mapping[str, str | None],
        find: Callable[[], str | None],
        interference: Interference,
    ) -> None:
        """`find` gives the address at which the server itself listens now, if it does."""
        self.journal, self.name, self.port = journal, name, port
        self.headers = {header: value for header, value in headers.items() if value is not None}
        self.probing: wire.Probing | None = None  # while the server starts, when requests are not events
        self.last: Callable[[], Response] | None = None  # sends the latest request again
        self._find, self.interference = find, interference
        self._host = listeners.IPV4
        self._registered: set[str] = set()
        self._register(self.headers.items(), warn=True)

    def authority(self) -> str:
        self._host = self._find() or self._host
        return listeners.authority(self._host, self.port)

    def send(
        self,
        method: str,
        target: str,
        *,
        timeout: float,
        headers: Mapping[str, str | None] | None = None,
        held: Iterable[list[tuple[str, str]]] = (),
        body: Body | None = None,
        read_body: bool = True,
    ) -> wire.RawResponse | wire.Failure:
        """`held` are the cookies of a page or a jar."""
        host = self._find()
        self._host = host or self._host
        merged = _merged(self._usual_headers(method, body), self.headers, headers or {})
        written = next((value for name, value in merged if name.lower() == "cookie"), "")
        if any(held := list(held)):
            merged = _merged(dict(merged), {"Cookie": cookies.header(cookies.pairs(written), *held)})
        self._register(merged, warn=True)
        if host is None:  # whoever has the port now is a stranger, who must not get our credentials
            return "refused"
        outgoing = wire.Outgoing(method, target, merged, body.content if body else b"")
        if self.probing:
            answer = wire.send(host, self.port, outgoing, timeout, read_body=read_body, probing=self.probing)
        elif self.interference.is_omitted():
            answer = "refused"
        else:
            stage = self.interference.hang_up(self.name, method, target, len(outgoing.body))
            answer = wire.send(host, self.port, outgoing, timeout, hang_up=stage, is_stuck=self.interference.is_stuck)
        if isinstance(answer, wire.RawResponse):
            self._register(answer.headers, warn=False)
        return answer

    def _usual_headers(self, method: str, body: Body | None) -> dict[str, str | None]:
        sized = body or method in ("POST", "PUT", "PATCH")
        return {
            "Host": listeners.authority(self._host, self.port),
            "User-Agent": f"proofkit/{__version__}",
            "Accept": "*/*",
            "Connection": "close",
            "Content-Type": body.type if body else None,
            "Content-Length": str(len(body.content) if body else 0) if sized else None,
        }

    def _register(self, headers: Iterable[tuple[str, str]], *, warn: bool) -> None:
        """Make secrets of the credentials. With `warn`, say if one is too short for that."""
        for header, value in headers:
            if header.lower() in ("cookie", "set-cookie"):
                crumbs = cookies.pairs(value if header.lower() == "cookie" else value.partition(";")[0])
                for name, crumb in crumbs:
                    for spelt in (crumb.strip('"'), unquote(crumb.strip('"'))):
                        self._add(name or header, spelt, warn=warn and is_credential_name(name))
            else:
                for secret in secrets_in_settings([(header, value)]):
                    self._add(header, secret.value, warn=warn)

    def _add(self, name: str, value: str, *, warn: bool) -> None:
        if value not in self._registered and (warn or len(value.strip()) >= MIN_SECRET_LENGTH):
            self.journal.add_secret(name, value)
            self._registered.add(value)


def _merged(*layers: Mapping[str, str | None]) -> list[tuple[str, str]]:
    """A later layer replaces a header of an earlier one, in any case, or with None removes it."""
    latest = {name.lower(): (name, value) for layer in layers for name, value in layer.items()}
    return [(name, value) for name, value in latest.values() if value is not None]

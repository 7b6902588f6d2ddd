"""One request on one connection to a literal address. It knows no proxies, redirects or retries."""

import contextlib
import select
import selectors
import socket
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Literal, TypeAlias

import h11
from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._processes.listeners import Acceptance

Failure: TypeAlias = Literal["refused", "reset", "timeout"]
Stage: TypeAlias = Literal["upload", "answer"]

LOOK_EVERY = 0.2  # seconds between looks at whether the app is stuck
MAX_BODY_BYTES = 256 * 2**20
_MAX_HEAD_BYTES = 2**20
_COURTESY = 1  # seconds for the app to finish with a probe: hanging up on it would put an error in its log
_HANDSHAKE = 0.05  # a connection that is half open for longer waits for data, as TCP_DEFER_ACCEPT makes it
_TAKING_IN = 0.2  # seconds
_LONGEST_WAIT = 86400 * 365  # a socket's timeout overflows somewhere above this


@frozen(repr=False)
class Outgoing:
    method: str
    target: str
    headers: Sequence[tuple[str, str]]
    body: bytes = b""


@frozen(repr=False)
class RawResponse:
    status: int
    headers: Sequence[tuple[str, str]]  # with names in lower case
    body: bytes


@frozen
class Probing:
    """What a readiness probe needs, so that the calls which it causes in the app do not use up a fault."""

    acceptance: Callable[[socket.socket], Acceptance]
    paused: Callable[[], AbstractContextManager[object]]


def send(
    host: str,
    port: int,
    outgoing: Outgoing,
    timeout: float,
    *,
    read_body: bool = True,
    probing: Probing | None = None,
    hang_up: Stage | None = None,
    is_stuck: Callable[[], bool] = bool,
) -> RawResponse | Failure:
    """`timeout` is for the whole exchange, however slowly the bytes come."""
    with contextlib.closing(_Connection(host, timeout, is_stuck)) as connection:
        try:
            connection.open(port, outgoing)
            if hang_up:
                connection.hang_up(hang_up, len(outgoing.body))
                return "reset"
            if not probing:
                return connection.exchange(read_body)
            # An app may listen first and start up afterwards, and a defect must still reach that start-up.
            connection.await_acceptance(probing.acceptance)
            with probing.paused():
                answer = connection.exchange(read_body)
                connection.await_close()  # the app may go on after its answer, to log it for instance
                return answer
        except ConnectionRefusedError:
            return "refused"
        except ConnectionError:
            return "reset"
        except TimeoutError:
            connection.abort()  # an ordinary close would leave the kernel to deliver what is still in its buffer
            return "timeout"


class _Connection:
    def __init__(self, host: str, timeout: float, is_stuck: Callable[[], bool]) -> None:
        self._host, self._deadline, self._is_stuck = host, time.monotonic() + timeout, is_stuck
        self._socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._unsent = b""
        self._protocol = h11.Connection(h11.CLIENT, max_incomplete_event_size=_MAX_HEAD_BYTES)

    def open(self, port: int, outgoing: Outgoing) -> None:
        headers = [(name.encode(), value.encode(errors="surrogateescape")) for name, value in outgoing.headers]
        head = h11.Request(method=outgoing.method, target=outgoing.target, headers=headers)
        self._unsent = self._protocol.send(head) + self._protocol.send(h11.Data(outgoing.body))
        self._in_time().connect((self._host, port))

    def await_acceptance(self, acceptance: Callable[[socket.socket], Acceptance]) -> None:
        """Nothing is sent if that can be helped: a simple server takes whatever it reads for the whole request."""
        began = time.monotonic()
        with selectors.DefaultSelector() as answered:
            answered.register(self._socket, selectors.EVENT_READ)
            while (state := acceptance(self._in_time())) != "accepted":
                if answered.select(min((time.monotonic() - began) / 10, 0.05)):  # it has hung up, or spoken first
                    return
                if state == "deferred" and time.monotonic() - began > _HANDSHAKE:
                    self._socket.sendall(self._unsent[:-3])
                    self._unsent = self._unsent[-3:]

    def await_close(self) -> None:
        self._deadline = min(self._deadline, time.monotonic() + _COURTESY)
        with contextlib.suppress(OSError):
            while self._in_time().recv(2**16):
                pass

    def exchange(self, read_body: bool) -> RawResponse:
        with contextlib.suppress(ConnectionError):  # a server may answer, and hang up, before it has read it all
            self._in_time().sendall(self._unsent)
        while not isinstance(head := self._next_event(), h11.Response):
            if isinstance(head, h11.InformationalResponse) and head.status_code == 101:
                break  # what follows is another protocol
        headers = [(name.decode(), value.decode(errors="surrogateescape")) for name, value in head.headers]
        return RawResponse(head.status_code, headers, self._body() if read_body else b"")

    def hang_up(self, stage: Stage, body: int) -> None:
        """Half-way through the upload, once the app has taken that in; or at the answer's first byte."""
        self._in_time().sendall(self._unsent[: -(body // 2)] if stage == "upload" else self._unsent)
        if stage == "upload":
            select.select([self._socket], [], [], _TAKING_IN)
        else:
            self._receive(1)
        self.abort()

    def abort(self) -> None:
        with contextlib.suppress(OSError):  # macOS refuses once the connection is over
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def close(self) -> None:
        # A server that has hung up already is spared its TIME_WAIT, which could delay a restart on the same port.
        with self._socket, contextlib.suppress(OSError):
            self._socket.setblocking(False)
            if not self._socket.recv(1):
                self.abort()

    def _body(self) -> bytes:
        body = bytearray()
        while isinstance(part := self._next_event(), h11.Data):
            body += part.data
            if len(body) > MAX_BODY_BYTES:
                raise ProofkitError(f"its answer is larger than the limit of {MAX_BODY_BYTES // 2**20} MB")
        return bytes(body)

    def _next_event(self) -> object:
        try:
            while (event := self._protocol.next_event()) is h11.NEED_DATA:
                self._protocol.receive_data(self._receive(2**16))
        except h11.RemoteProtocolError:
            if self._protocol.trailing_data[1]:  # the connection ended in the middle of the answer
                raise ConnectionResetError from None
            raise ProofkitError("its answer is not valid HTTP/1.1") from None
        return event

    def _receive(self, most: int) -> bytes:
        while True:
            self._socket.settimeout(min(self._in_time().gettimeout() or 0, LOOK_EVERY))
            try:
                return self._socket.recv(most)
            except TimeoutError:
                if self._is_stuck():
                    raise

    def _in_time(self) -> socket.socket:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._socket.settimeout(min(left, _LONGEST_WAIT))
        return self._socket

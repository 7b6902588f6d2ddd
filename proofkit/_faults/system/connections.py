"""The app's connections. proofkit makes each socket and keeps a copy, with which it can lead it to a relay."""

import asyncio
import contextlib
import ctypes
import errno
import os
import re
import resource
import select
import socket
import struct
import time
from collections.abc import Iterable
from typing import Any

from proofkit._evidence.events import Access, Blindness, Spared
from proofkit._evidence.journal import Journal
from proofkit._faults.system.faults import SystemFaults
from proofkit._faults.system.kernel import SystemCall, libc
from proofkit._faults.system.names import FIRST_PASSING_PORT, Names, is_local
from proofkit._faults.system.processes import Family, Frames, Process
from proofkit._faults.system.protocols import Reader
from proofkit._faults.system.relay import Relay
from proofkit._processes import sock_diag
from proofkit._processes.loop import Loop
from proofkit._scenario.target import Peer

_FAMILIES = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)
_TYPE_BITS = 0xF
_MOST_UNCONNECTED = 256
_MOST_ANSWERING = 3
_PROMPT = 0.25  # seconds within which a peer that is not holding a request answers it
_NOTICING = 0.2  # seconds that the app gets to find a connection cut
# Seconds. No call is answered meanwhile, and a peer on this machine may itself be waiting for an answer.
_REACHING_NEAR, _REACHING_FAR = 0.01, 3
# Other Unix sockets may carry descriptors, which no relay can pass on.
_DATABASE_SOCKET = re.compile(r"(?i)\.s\.PGSQL\.\d+$|(redis|valkey|mysql|maria)[^/]*\.sock$")


class Connections:
    def __init__(self, journal: Journal, faults: SystemFaults, names: Names, loop: Loop) -> None:
        self._journal, self._faults, self._names, self._loop = journal, faults, names, loop
        self._copies: dict[str, tuple[int, Family]] = {}  # by "socket:[4711]", until it is bound or connected
        self._relays: dict[str, Relay] = {}
        self._real_peers: dict[str, bytes] = {}  # what getpeername would give without the relay
        self._most_relays = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4  # each takes two of our descriptors
        self._network = os.readlink("/proc/self/ns/net")
        self.bound: set[str] = set()
        self.shares_a_port = False
        self.answering: dict[str | None, list[Frames]] = {}  # by server, where its first sends in this step came from

    def let_go_of(self, ended: Family) -> None:
        for name in [name for name, (_, family) in self._copies.items() if family is ended]:
            self._let_go(name)

    def awaits_answer(self) -> bool:
        return any(relay.awaits_answer for relay in list(self._relays.values()))

    def expects_answer_soon(self) -> bool:
        """A process that waits for its database looks idle. One that has waited long is blocking on purpose."""
        sent = (each.sent_at for each in list(self._relays.values()) if each.is_open and not each.is_silent)
        return any(at and time.monotonic() - at < _PROMPT for at in sent)

    def socket(self, call: SystemCall, process: Process) -> None:
        family, kind, protocol = map(call.integer, range(3))
        if family not in _FAMILIES or kind & _TYPE_BITS != socket.SOCK_STREAM or not process.is_app:
            return
        if os.readlink(f"/proc/{call.thread}/ns/net") != self._network:
            return
        if (copy := libc.socket(family, kind | socket.SOCK_CLOEXEC, protocol)) >= 0:
            self._copies[os.readlink(f"/proc/self/fd/{copy}")] = copy, process.family
            call.give_descriptor(copy, kind & socket.SOCK_CLOEXEC)
        if len(self._copies) > _MOST_UNCONNECTED:
            self._let_go(next(iter(self._copies)))

    def bind(self, call: SystemCall, process: Process) -> None:
        self.listen(call, process)
        if isinstance(address := _address(call)[1], tuple):
            self.shares_a_port |= 0 < address[1] < FIRST_PASSING_PORT and address[1] not in self._names.ports

    def listen(self, call: SystemCall, process: Process) -> None:
        self.bound.add(name := call.opened(call.integer(0)))
        self._let_go(name)

    def connect(self, call: SystemCall, process: Process) -> None:
        if (name := call.opened(call.integer(0))) not in self._copies:
            process.may_be_woken |= name in self.bound
            return
        may_come_again = False
        try:
            family, address = _address(call)
            peer, address, key = self._peer(call, family, address)
            if peer and self._has_room():
                frames = (process.frames(call, key) or ()) if self._faults.may_want(Peer) else ()
                relay = Relay(self._faults, Reader(self._names), process, peer, _spelt(address), frames)
                may_come_again = self._lead(call, name, family, address, relay) == errno.ECONNREFUSED
            process.may_be_woken |= not call.is_answered and family != socket.AF_UNIX
        except InterruptedError:
            may_come_again = True
        finally:
            if not may_come_again:
                self._let_go(name)

    def name_peer(self, call: SystemCall, process: Process) -> None:
        if (name := call.opened(call.integer(0))) in self._relays and self._relays[name].is_open:
            (room,) = struct.unpack("I", call.memory(call.arguments[2], 4))
            call.store(call.arguments[1], self._real_peers[name][:room])
            call.store(call.arguments[2], struct.pack("I", len(self._real_peers[name])))
            call.give(0)

    def sending(self, call: SystemCall, process: Process, name: str) -> None:
        self._let_go(name)  # with MSG_FASTOPEN, a send also connects
        if name in self._relays:
            self._relays[name].sent_at = time.monotonic()
            if self._faults.may_want(Peer) and (frames := process.frames(call, name)):
                relay = self._relays[name]
                # A library that sends from its own loop leaves the frames of the app's last call in place.
                if not (frames[-1].in_library and relay.frames and not relay.frames[-1].in_library):
                    relay.frames = frames
        elif self._faults.is_tracing and process.is_app:
            sends = self.answering.setdefault(process.launched.server, [])
            sends += [process.frames(call, name) or ()] if len(sends) < _MOST_ANSWERING else []

    def cut_if_due(self) -> bool:
        """Between steps, a fault may cut all that a program has open to one peer."""
        for relay in (doomed := self._doomed(relay for relay in list(self._relays.values()) if relay.is_open)):
            self._loop.call(relay.cut())
        return bool(doomed)

    def silent(self) -> dict[str, float]:
        """For how many seconds each socket has had no answer, of those that a fault keeps waiting."""
        return {name: time.monotonic() - each.asked_at for name, each in list(self._relays.items()) if each.is_silent}

    async def _cut_others_if_due(self, asking: Relay) -> None:
        """Also within a step, as in a transaction, while the program waits for another peer."""
        others = (each for each in list(self._relays.values()) if each.process is asking.process and each.is_idle)
        doomed = self._doomed(each for each in others if each.peer != asking.peer and each.asked_in == asking.asked_in)
        for relay in doomed:
            await relay.cut()
        if doomed:
            await asyncio.sleep(_NOTICING)

    def _doomed(self, idle: Iterable[Relay]) -> list[Relay]:
        groups: dict[tuple[str, str], list[Relay]] = {}
        for relay in idle:
            groups.setdefault((relay.process.launched.label, relay.peer), []).append(relay)
        return [
            relay
            for (_, peer), relays in groups.items()
            if self._faults.firing(Access("peer", "idle", peer), relays[0].source, real_names=(relays[0].address,))
            for relay in relays
        ]

    def cut_silent(self) -> None:
        for relay in [relay for relay in list(self._relays.values()) if relay.is_silent]:
            self._loop.call(relay.cut())

    def _let_go(self, name: str) -> None:
        """Our copy would keep the socket open after the app has closed it."""
        if name in self._copies:
            os.close(self._copies.pop(name)[0])

    def _has_room(self) -> bool:
        for name in [name for name, relay in self._relays.items() if not relay.is_open]:
            del self._relays[name], self._real_peers[name]
        if len(self._relays) < self._most_relays:
            return True
        message = f"Only {self._most_relays} connections at a time could be followed. Raise the limit: ulimit -n."
        if (blindness := Blindness(cause="limit", message=message)) not in self._journal.read(Blindness):
            self._journal.add(blindness)
        return False

    def _peer(self, call: SystemCall, family: int, address: Any) -> tuple[str | None, Any, str]:
        """Its name if it may be made to fail, its address from here, and the key under which a hook announces it."""
        if not address:
            return None, address, ""
        if family == socket.AF_UNIX:
            path, key = call.absolute(address), os.path.realpath(address) if address.startswith("/") else address
            is_database, path = bool(_DATABASE_SOCKET.search(path)), os.path.normpath(path)
            self.shares_a_port |= is_database and not self._names.is_own(path)
            return self._names.of_file(path) if is_database else None, path, key
        if not (peer := self._names.of_peer(*address)):
            self._faults.spare(Spared(kind="host", name=_spelt(address)))
        if not (self.shares_a_port or address[1] in self._names.ports):
            self.shares_a_port = not peer or any(
                f"socket:[{each.inode}]" not in self.bound for each in sock_diag.listeners(address[1])
            )
        return peer, address, f"port {address[1]}"

    def _lead(self, call: SystemCall, name: str, family: int, address: Any, relay: Relay) -> int:
        """Returns the error that the app's call got."""
        with contextlib.ExitStack() as unused, socket.socket(family) as door:
            peer_end = unused.enter_context(socket.socket(family))
            fault = self._faults.firing(
                Access("peer", "connect", relay.peer), relay.source, real_names=(relay.address,)
            )
            if (refusal := errno.ECONNREFUSED if fault else _reach(peer_end, address)) not in (0, errno.ECONNREFUSED):
                return 0  # the app's own call meets the same
            door.bind("" if family == socket.AF_UNIX else (_loopback_like(address[0]), 0))
            if not refusal:  # else nobody listens there, and the kernel refuses as it would for the peer
                door.listen()
                door.settimeout(_REACHING_FAR)
            packed = _packed(family, door.getsockname())
            error = ctypes.get_errno() if libc.connect(self._copies[name][0], packed, len(packed)) else 0
            if not refusal and error in (0, errno.EINPROGRESS):
                with contextlib.suppress(OSError):
                    address = peer_end.getpeername()
                app_end = door.accept()[0]
                self._relays[name], self._real_peers[name] = relay, _packed(family, address)
                asyncio.run_coroutine_threadsafe(
                    relay.run(app_end, peer_end, self._cut_others_if_due), self._loop.asyncio
                )
                unused.pop_all()
            call.fail(error) if error else call.give(0)
            return error


def _reach(end: socket.socket, address: Any) -> int:
    """Returns the error. A peer that is slow to accept is left to the relay."""
    end.setblocking(False)
    if (error := end.connect_ex(address)) != errno.EINPROGRESS:
        return error
    connected = select.poll()
    connected.register(end, select.POLLOUT)
    connected.poll(1000 * (_REACHING_NEAR if is_local(address[0]) else _REACHING_FAR))
    return end.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)


def _loopback_like(host: str) -> str:
    """One that a socket for that host can reach."""
    return "::1" if "." not in host else "::ffff:127.0.0.1" if ":" in host else "127.0.0.1"


def _address(call: SystemCall) -> tuple[int, Any]:
    raw = call.memory(call.arguments[1], max(min(call.integer(2), 128), 0))
    family = int.from_bytes(raw[:2], "little")
    if family == socket.AF_UNIX:
        return family, os.fsdecode(raw[2:].partition(b"\0")[0])
    if family not in _FAMILIES or len(raw) < (16 if family == socket.AF_INET else 24):
        return family, None
    host = socket.inet_ntop(family, raw[4:8] if family == socket.AF_INET else raw[8:24])
    return family, (host, int.from_bytes(raw[2:4]))


def _packed(family: int, address: Any) -> bytes:
    if family == socket.AF_UNIX:  # a name in the abstract namespace comes as bytes
        return struct.pack("H", family) + (address if isinstance(address, bytes) else os.fsencode(address) + b"\0")
    start, host = struct.pack("H", family) + int(address[1]).to_bytes(2), socket.inet_pton(family, address[0])
    return start + (host + bytes(8) if family == socket.AF_INET else bytes(4) + host + bytes(4))


def _spelt(address: Any) -> str:
    return address if isinstance(address, str) else f"{address[0]}:{address[1]}"

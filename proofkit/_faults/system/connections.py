"""The app's connections. proofkit makes each socket and keeps a copy, with which it can lead it to a relay."""

import asyncio
import contextlib
import ctypes
import errno
import os
import re
import socket
import struct
from typing import Any

from proofkit._evidence.events import Access, Spared
from proofkit._faults.system.faults import SystemFaults
from proofkit._faults.system.kernel import SystemCall, libc
from proofkit._faults.system.names import FIRST_PASSING_PORT, Names
from proofkit._faults.system.processes import Frames, Process
from proofkit._faults.system.relay import Relay
from proofkit._processes import sock_diag
from proofkit._processes.loop import Loop
from proofkit._scenario.target import Peer

_FAMILIES = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)
_TYPE_BITS = 0xF
_MOST_UNCONNECTED = 256
_MOST_ANSWERING = 3
_REACHING = 3  # seconds
# Other Unix sockets may carry descriptors, which no relay can pass on.
_DATABASE_SOCKET = re.compile(r"(?i)\.s\.PGSQL\.\d+$|(redis|valkey|mysql|maria)[^/]*\.sock$")


class Connections:
    def __init__(self, faults: SystemFaults, names: Names, loop: Loop) -> None:
        self._faults, self._names, self._loop = faults, names, loop
        self._copies: dict[str, int] = {}  # by "socket:[4711]", until it is bound or connected
        self._relays: dict[str, Relay] = {}
        self._network = os.readlink("/proc/self/ns/net")
        self.bound: set[str] = set()
        self.shares_a_port = False
        self.answering: dict[str | None, list[Frames]] = {}  # by server, where its first sends in this step came from

    def close(self) -> None:
        while self._copies:
            os.close(self._copies.popitem()[1])

    def awaits_answer(self) -> bool:
        return any(relay.awaits_answer for relay in list(self._relays.values()))

    def socket(self, call: SystemCall, process: Process) -> None:
        family, kind, protocol = map(call.integer, range(3))
        if family not in _FAMILIES or kind & _TYPE_BITS != socket.SOCK_STREAM or not process.is_app:
            return
        if os.readlink(f"/proc/{call.thread}/ns/net") != self._network:
            return
        if (copy := libc.socket(family, kind | socket.SOCK_CLOEXEC, protocol)) >= 0:
            self._copies[os.readlink(f"/proc/self/fd/{copy}")] = copy
            call.give_descriptor(copy, kind & socket.SOCK_CLOEXEC)
        if len(self._copies) > _MOST_UNCONNECTED:
            os.close(self._copies.pop(next(iter(self._copies))))

    def bind(self, call: SystemCall, process: Process) -> None:
        self.bound.add(name := call.opened(call.integer(0)))
        if name in self._copies:
            os.close(self._copies.pop(name))
        if isinstance(address := _address(call)[1], tuple):
            self.shares_a_port |= 0 < address[1] < FIRST_PASSING_PORT and address[1] not in self._names.ports

    def connect(self, call: SystemCall, process: Process) -> None:
        if (name := call.opened(call.integer(0))) not in self._copies:
            return
        family, address = _address(call)
        peer, key = self._peer(family, address)
        frames = (process.frames(call, key) or ()) if peer and self._faults.may_want(Peer) else ()
        copy = self._copies.pop(name)
        try:
            if peer:
                self._lead(call, copy, family, address, Relay(self._faults, process, peer, _spelt(address), frames))
            else:
                process.may_be_woken |= family != socket.AF_UNIX
        finally:
            os.close(copy)

    def sending(self, call: SystemCall, process: Process, name: str) -> None:
        if name in self._relays:
            if self._faults.may_want(Peer) and (frames := process.frames(call, name)):
                relay = self._relays[name]
                # A library that sends from its own loop leaves the frames of the app's last call in place.
                if not (frames[0].in_library and relay.frames and not relay.frames[0].in_library):
                    relay.frames = frames
        elif self._faults.is_tracing and process.is_app:
            sends = self.answering.setdefault(process.launched.server, [])
            sends += [process.frames(call, name) or ()] if len(sends) < _MOST_ANSWERING else []

    def cut_if_due(self) -> bool:
        """Between steps, a fault may cut all that a program has open to one peer."""
        self._relays = {name: relay for name, relay in list(self._relays.items()) if relay.is_open}
        groups: dict[tuple[str, str], list[Relay]] = {}
        for relay in self._relays.values():
            groups.setdefault((relay.process.launched.label, relay.peer), []).append(relay)
        doomed = [
            relay
            for (_, peer), relays in groups.items()
            if self._faults.firing(Access("peer", "idle", peer), relays[0].source, real_name=relays[0].address)
            for relay in relays
        ]
        for relay in doomed:
            self._loop.call(relay.cut())
        return bool(doomed)

    def cut_silent(self) -> None:
        for relay in [relay for relay in list(self._relays.values()) if relay.is_silent]:
            self._loop.call(relay.cut())

    def _peer(self, family: int, address: Any) -> tuple[str | None, str]:
        """Its name, if it may be made to fail, and the key under which a hook announces a connection to it."""
        if family == socket.AF_UNIX:
            self.shares_a_port |= bool(_DATABASE_SOCKET.search(address)) and not self._names.is_own(address)
            return self._names.of_file(address) if _DATABASE_SOCKET.search(address) else None, address
        if not address:
            return None, ""
        if not (peer := self._names.of_peer(*address)):
            self._faults.spare(Spared(kind="host", name=_spelt(address)))
        if not (self.shares_a_port or address[1] in self._names.ports):
            self.shares_a_port = not peer or any(
                f"socket:[{each.inode}]" not in self.bound for each in sock_diag.listeners(address[1])
            )
        return peer, f"port {address[1]}"

    def _lead(self, call: SystemCall, copy: int, family: int, address: Any, relay: Relay) -> None:
        with contextlib.ExitStack() as unused:
            peer_end = unused.enter_context(socket.socket(family))
            peer_end.settimeout(_REACHING)
            is_refused = self._faults.firing(
                Access("peer", "connect", relay.peer), relay.source, real_name=relay.address
            )
            if not is_refused and peer_end.connect_ex(address):
                return  # the app's own call meets the same refusal
            with socket.socket(family) as door:
                is_near = family == socket.AF_UNIX or self._names.is_local(address[0])
                host = address[0] if is_near else "127.0.0.1" if family == socket.AF_INET else "::1"
                door.bind("" if family == socket.AF_UNIX else (host, 0))
                if not is_refused:  # else nobody listens there, and the kernel refuses as it would for the peer
                    door.listen()
                    door.settimeout(_REACHING)
                packed = _packed(family, door.getsockname())
                error = ctypes.get_errno() if libc.connect(copy, packed, len(packed)) else 0
                if not is_refused and error in (0, errno.EINPROGRESS):
                    self._relays[call.opened(call.integer(0))] = relay
                    asyncio.run_coroutine_threadsafe(relay.run(door.accept()[0], peer_end), self._loop.asyncio)
                    unused.pop_all()
                call.fail(error) if error else call.give(0)


def _address(call: SystemCall) -> tuple[int, Any]:
    raw = call.memory(call.arguments[1], min(call.integer(2), 128))
    family = int.from_bytes(raw[:2], "little")
    if family == socket.AF_UNIX:
        return family, os.fsdecode(raw[2:].partition(b"\0")[0])
    if family not in _FAMILIES:
        return family, None
    host = socket.inet_ntop(family, raw[4:8] if family == socket.AF_INET else raw[8:24])
    return family, (host, int.from_bytes(raw[2:4]))


def _packed(family: int, address: Any) -> bytes:
    if family == socket.AF_UNIX:
        return struct.pack("H", family) + bytes(address)
    start, host = struct.pack("H", family) + int(address[1]).to_bytes(2), socket.inet_pton(family, address[0])
    return start + (host + bytes(8) if family == socket.AF_INET else bytes(4) + host + bytes(4))


def _spelt(address: Any) -> str:
    return address if isinstance(address, str) else f"{address[0]}:{address[1]}"

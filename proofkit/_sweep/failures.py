"""The failures that production has, by what a call reaches, and the fault that causes each at one call."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from attrs import frozen

from proofkit._evidence.events import Access, Call
from proofkit._scenario import effects
from proofkit._scenario.effects import Effect
from proofkit._scenario.fault import Fault, Target
from proofkit._scenario.target import Child, Client, File, Link, PageRequest, Peer


@frozen
class Failure:
    name: str
    effect: Effect
    at: Literal["entry", "exit"] = "entry"  # at the exit, the work has been done

    @property
    def kills(self) -> bool:
        return self == KILL


KILL = Failure("a kill", effects.Exit())
SILENCE = Failure("a peer that stays silent", effects.Silence())
LATE = Failure("an answer that comes after the app's timeout", effects.Silence(), "exit")
STALL = Failure("an answer that stops half-way", effects.Stall())
LOCKED = Failure("a lock that another holds", effects.Locked())
_FULL = Failure("a full disk", effects.DiskFull())
DISK_ERROR = Failure("an I/O error", effects.DiskError())
_CUT = Failure("a connection cut while in use", effects.Reset())
_LOST = Failure("an answer lost after the work was done", effects.Reset(), "exit")
_SHORT = Failure("an answer cut short", effects.Truncate(1))
OF_THE_CLIENT = (SILENCE, _SHORT, LOCKED)
_DROPPED = Failure("a connection cut once it is open", effects.Reset(), "exit")
_BUSY = (
    Failure("a 503 answer", effects.Respond(503)),
    Failure("a 429 answer", effects.Respond(429, headers={"Retry-After": "1"})),
)
_DEADLOCK = Failure("a deadlock", effects.Deadlock())
# These are answers, so they have handlers of their own, which may retry without end or keep the connection.
REFUSALS = (_BUSY[0], _DEADLOCK)
_BY_ACCESS: dict[tuple[str, str], Sequence[Failure]] = {
    ("file", "read"): [DISK_ERROR],
    ("file", "create"): [_FULL],
    ("file", "open"): [DISK_ERROR],
    ("file", "write"): [_FULL, KILL],
    ("file", "overwrite"): [DISK_ERROR, KILL],
    ("file", "sync"): [Failure("a failing fsync", effects.DiskError())],
    ("file", "rename"): [DISK_ERROR, KILL],
    ("file", "lock"): [LOCKED],
    ("file", "cut"): [Failure("a power cut", effects.PowerCut())],
    ("peer", "connect"): [Failure("a refused connection", effects.Refuse())],
    ("peer", "request"): [_CUT, _SHORT, SILENCE],
    ("peer", "idle"): [Failure("a connection cut while idle", effects.Reset())],
    ("client", "upload"): [Failure("a client that hangs up in its upload", effects.Reset())],
    ("client", "answer"): [Failure("a client that hangs up in the answer", effects.Reset())],
    ("child", "start"): [
        Failure("a process that cannot start", effects.Refuse()),
        Failure("a program that is missing", effects.Missing()),
        Failure("a process that is killed", effects.Exit()),
    ],
    ("page", "request"): [_CUT, _BUSY[0]],
    ("page", "stream"): [_CUT, _DROPPED, _BUSY[0]],
    ("page", "socket"): [_CUT, _DROPPED],
    ("page", "script"): [_CUT],
    ("link", "connect"): [_CUT],
    ("link", "request"): [_CUT, *_BUSY],
}
_TAKES_ROW_LOCKS = re.compile(r"(INSERT|UPDATE|DELETE|MERGE|WITH)\b")


def failures_at(access: Access, *, is_near: bool, renames: bool) -> Iterator[Failure]:
    """The first is also tried for good, and at a later call. `renames` is whether its step renames a file."""
    if is_near or access.on != "open":
        yield from _BY_ACCESS[access.kind, access.on]
    if access.on == "write" and is_near:
        yield DISK_ERROR
    if (access.kind, access.on) == ("page", "request") and is_near:
        yield SILENCE
    if access.on == "cut" and renames:
        yield Failure("a power cut that undoes a rename", effects.PowerCut(undo_renames=True))
    if access.on == "request" and access.writes:
        yield _LOST
    if access.kind == "peer" and access.protocol == "HTTP":
        yield from _BUSY
    if access.protocol == "PostgreSQL" and _TAKES_ROW_LOCKS.match(access.request):
        yield _DEADLOCK


def after_silence(access: Access) -> Sequence[Failure]:
    """For an app that has a timeout, which may not cover all of the answer."""
    return [LATE, STALL] if (access.kind, access.protocol) == ("peer", "HTTP") else [LATE]


def of_error(error: str | None) -> Failure:
    """One that a changed handler names."""
    return Failure(f"the error {error.rpartition('.')[2]}" if error else "an error", effects.Raise(error))


def fault_at(call: Call, failure: Failure, times: int | Literal["all"] = 1) -> Fault:
    access = call.access
    assert access
    on: Any = access.on
    target: Target = access.subject
    if access.kind == "file":
        target = File("*") if on == "cut" else File(access.subject, on=on)
    elif access.kind == "peer":
        target = Peer(access.subject, on=on, request=access.request or "*")
    elif access.kind == "client":
        target = Client(access.subject, on=on, request=access.request)
    elif access.kind == "child":
        target = Child(access.subject)
    elif access.kind == "page":
        target = PageRequest(access.subject, request=access.request)
    elif access.kind == "link":
        target = Link(access.subject, path="/*" if on == "request" else None)
    server = call.server if access.kind not in ("function", "link") and on != "cut" else None
    return Fault(
        target, failure.effect, server=server, step=call.step, skip=call.number - 1, times=times, at=failure.at
    )

"""What the app asks of a peer, read from the first bytes of each request. Nothing but a short name comes of them.

A request is what the app sends after the peer has last spoken, so this also counts those that it cannot read.
"""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from proofkit._faults.system.names import Names

_HTTP = re.compile(rb"([A-Z]{3,10}) (\S+) HTTP/1\.\d\r?\n")
_REDIS_COMMAND = re.compile(rb"\*(\d{1,9})\r\n(?=\$\d+\r\n([A-Za-z][A-Za-z._]{0,30})\r\n)")
_REDIS_WORD = re.compile(rb"\$(\d{1,10})\r\n")
_REDIS_READS = re.compile(
    r"[HM]?GET(ALL|RANGE|BIT)?|EXISTS|P?TTL|TYPE|KEYS|.?SCAN|.RANGE(BY.*)?|.CARD|.LEN|SMEMBERS|PING|INFO"
)
_REDIS_GREETINGS = ("AUTH", "HELLO", "CLIENT", "SELECT", "QUIT")
_SQL_TABLE = re.compile(r"(?is)\b(?:from|into|update|table(?: if (?:not )?exists)?)\s+([\w.\"`]+)")
# Comments and texts, which may hold anything, and of which we may have only the beginning.
_SQL_TEXTS = {
    "PostgreSQL": re.compile(
        r"(?s)/\*.*?(?:\*/|$)|--[^\n]*|\b[eE]'(?:[^'\\]|\\.|'')*'?|'[^']*'?|(?<!\w)(\$(?:[^\W\d]\w*)?\$).*?(?:\1|$)"
    ),
    "MySQL": re.compile(r"""(?s)/\*.*?(?:\*/|$)|(?:--\s|#)[^\n]*|'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?"""),
}
_SQL_READS = ("SELECT", "SHOW", "SET", "BEGIN", "START", "ROLLBACK")
_LONGEST_STATEMENT = 4000  # bytes that are read of one
_POSTGRES_OPENINGS = (196608, 196610, 80877103, 80877104)  # versions 3.0 and 3.2, and the requests for encryption
_MYSQL_QUERY, _MYSQL_PREPARE, _MYSQL_EXECUTE, _MYSQL_UNANSWERED = b"\x03", b"\x16", b"\x17", (b"\x18", b"\x19")
_MYSQL_LATEST = b"\xff" * 4  # MariaDB's number for the statement that was prepared last
_TLS_OPENING = re.compile(rb"(?s)(\x20\0\0\x01.{32})?(?=\x16\x03[\0-\x04]..\x01)|\x20\0\0\x01.{32}\Z")  # or MySQL's
_TLS_CHANGE, _TLS_HANDSHAKE, _TLS_DATA = 20, 22, 23
_TLS_ALERT_SIZE, _TLS_FINISHED_SIZE = 19, 100  # at most

_DEADLOCK = b"DO $$ BEGIN RAISE EXCEPTION 'deadlock detected' USING ERRCODE = '40P01'; END $$\0"
DEADLOCK = b"Q" + struct.pack("!I", len(_DEADLOCK) + 4) + _DEADLOCK  # the server itself then gives the real error


class Request(NamedTuple):
    name: str
    protocol: str
    writes: bool


class Reader:
    """Follows one connection."""

    def __init__(self, names: Names) -> None:
        self.in_request = False  # the app has spoken, and is owed an answer
        self._names, self._protocol = names, ""
        self._is_new = True
        self._prepared: dict[bytes, bytes] = {}
        self._is_preparing = False
        self._tls: _Tls | None = None

    def sent(self, data: bytes) -> Request | None:
        """The request that these bytes begin. None for more of one, and for what sets the connection up or ends it."""
        self._is_new = False
        if not (self._tls or self.in_request) and (opening := _TLS_OPENING.match(data)):
            self._tls, data = _Tls(), data[opening.end() :]
        is_idle = not self.in_request
        if self._tls:
            self.in_request |= self._tls.carries_data(data)
            return Request("an encrypted request", "TLS", True) if is_idle and self.in_request else None
        self.in_request = True
        return self._request(data) if is_idle else None

    def answered(self, data: bytes) -> None:
        if self._is_new and data[3:5] == b"\x00\x0a":
            self._protocol = "MySQL"
        if self._is_preparing and data[4:5] == b"\0":
            self._prepared[data[5:9]] = self._prepared[_MYSQL_LATEST]
        self._is_new = self._is_preparing = False
        self.in_request &= data.startswith(b"HTTP/1.1 100 ") and data.count(b"HTTP/1.1 ") == 1

    def _request(self, data: bytes) -> Request | None:
        if self._protocol == "MySQL":
            return self._mysql(data)
        if self._protocol == "PostgreSQL":
            return self._postgres(data)
        if line := _HTTP.match(data):
            method = line[1].decode()
            name = self._names.of_request(method, line[2].decode(errors="replace"))
            return Request(name, "HTTP", method not in ("GET", "HEAD", "OPTIONS"))
        if int.from_bytes(data[4:8]) in _POSTGRES_OPENINGS and int.from_bytes(data[:4]) == len(data):
            self._protocol = "PostgreSQL"
            return None
        if commands := list(_redis_commands(data)):
            asked = [name for name in commands if name not in _REDIS_GREETINGS]
            return Request(asked[0], "Redis", not all(map(_REDIS_READS.fullmatch, asked))) if asked else None
        return Request("a message", "", True)

    def _postgres(self, data: bytes) -> Request | None:
        statement = b""
        for kind, body, _ in _postgres_messages(data):
            fields = [*body[:_LONGEST_STATEMENT].split(b"\0", 2), b""]
            if kind == b"Q":
                return self._sql(fields[0])
            if kind == b"P":
                self._prepared[fields[0]] = fields[1]
            elif kind == b"B":
                statement = self._prepared.get(fields[1], b"")
        return self._sql(statement) if statement else None

    def _mysql(self, data: bytes) -> Request | None:
        while len(data) >= 5 and not data[3]:  # a command begins a new sequence
            end = 4 + int.from_bytes(data[:3], "little")
            command, body, data = data[4:5], data[5:end][:_LONGEST_STATEMENT], data[end:]
            self.in_request = command not in _MYSQL_UNANSWERED
            if command == _MYSQL_PREPARE:
                self._prepared[_MYSQL_LATEST], self._is_preparing = body, True
            elif command in (_MYSQL_QUERY, _MYSQL_EXECUTE):
                return self._sql(body if command == _MYSQL_QUERY else self._prepared.get(body[:4], b"EXECUTE"))
        return None

    def _sql(self, statement: bytes) -> Request:
        text = _SQL_TEXTS[self._protocol].sub(" ", statement.decode(errors="replace"))
        verb = next(iter(re.findall(r"[A-Za-z]+", text)), "SQL").upper()[:20]
        table = _SQL_TABLE.search(text)
        name = " ".join([verb, self._names.steady(re.sub('["`]', "", table[1]))]) if table else verb
        return Request(name, self._protocol, verb not in _SQL_READS)


class _Tls:
    """The records that a client sends, of which only the kinds and sizes can be read."""

    def __init__(self) -> None:
        self._header, self._unread = b"", 0
        self._has_changed = self._has_finished = False

    def carries_data(self, data: bytes) -> bool:
        """Whether a record of the app's own begins in these bytes. TLS 1.3 dresses "Finished" and alerts as such."""
        data, at, found = self._header + data, self._unread, False
        while at + 5 <= len(data):
            kind, size = data[at], int.from_bytes(data[at + 3 : at + 5])
            found |= kind == _TLS_DATA and self._has_finished and size > _TLS_ALERT_SIZE
            self._has_changed |= kind == _TLS_CHANGE
            can_finish = kind == _TLS_DATA or (kind == _TLS_HANDSHAKE and self._has_changed)
            self._has_finished |= can_finish and size <= _TLS_FINISHED_SIZE
            at += 5 + size
        self._header, self._unread = data[at:], max(at - len(data), 0)
        return found


def is_whole_statement(data: bytes) -> bool:
    """Whether PostgreSQL would now answer: the last message is a whole query, sync or flush."""
    return any(kind in b"QSH" and end == len(data) for kind, _, end in _postgres_messages(data))


def _postgres_messages(data: bytes) -> Iterator[tuple[bytes, bytes, int]]:
    """The kind of each, what has come of its body, and where it ends."""
    start = 0
    while len(data) >= start + 5 and (length := int.from_bytes(data[start + 1 : start + 5])) >= 4:
        yield data[start : start + 1], data[start + 5 : start + 1 + length], start + 1 + length
        start += 1 + length


def _redis_commands(data: bytes) -> Iterator[str]:
    at = 0
    while command := _REDIS_COMMAND.match(data, at):
        yield command[2].decode().upper()
        at = command.end()
        for _ in range(int(command[1])):
            if not (word := _REDIS_WORD.match(data, at)):
                return
            at = word.end() + int(word[1]) + 2

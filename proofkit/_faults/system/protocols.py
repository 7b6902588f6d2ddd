"""What the app asks of a peer, read from the first bytes of each request. The bytes themselves are never kept."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from proofkit._faults.system import names

_HTTP = re.compile(rb"([A-Z]{3,10}) (\S+) HTTP/1\.\d\r?\n")
_REDIS = re.compile(rb"\*\d+\r\n\$\d+\r\n(\w+)\r\n")
_REDIS_READS = re.compile(r"[HM]?GET.*|EXISTS|[PT]+L|TYPE|KEYS|.?SCAN|.RANGE.*|.CARD|.LEN|SMEMBERS|PING|INFO")
_REDIS_GREETINGS = ("AUTH", "HELLO", "CLIENT", "SELECT", "QUIT")
_SQL_TABLE = re.compile(r"(?is)\b(?:from|into|update|table(?: if (?:not )?exists)?)\s+([\w.\"`]+)")
_SQL_COMMENT = re.compile(r"(?s)/\*.*?\*/|--[^\n]*|'(?:[^']|'')*'")  # and texts, which may hold anything
_POSTGRES_OPENINGS = (196608, 196610, 80877103, 80877104)  # versions 3.0 and 3.2, and the requests for encryption
_TLS_HANDSHAKE, _TLS_DATA = b"\x16\x03", b"\x17\x03"
_MYSQL_QUERY, _MYSQL_PREPARE, _MYSQL_EXECUTE = 0x03, 0x16, 0x17

_DEADLOCK = b"DO $$ BEGIN RAISE EXCEPTION 'deadlock detected' USING ERRCODE = '40P01'; END $$\0"
DEADLOCK = b"Q" + struct.pack("!I", len(_DEADLOCK) + 4) + _DEADLOCK  # the server itself then gives the real error


class Request(NamedTuple):
    name: str
    protocol: str
    writes: bool


class Reader:
    """Follows one connection."""

    def __init__(self) -> None:
        self._protocol = ""
        self._prepared: dict[bytes, bytes] = {}

    def greeted(self, data: bytes) -> None:
        """The peer has spoken first."""
        if data[3:5] == b"\x00\x0a":
            self._protocol = "MySQL"

    def request(self, data: bytes) -> Request | None:
        """None for what only sets the connection up or ends it."""
        if data.startswith(_TLS_HANDSHAKE) or (self._protocol == "MySQL" and len(data) == 36 and data[3] == 1):
            self._protocol = "TLS"
        if self._protocol == "TLS":
            # The end of a handshake may come in one piece with the first request. An alert, as at a close, is short.
            return Request("an encrypted request", "TLS", True) if _TLS_DATA in data and len(data) > 90 else None
        if line := _HTTP.match(data):
            method = line[1].decode()
            name = names.of_request(method, line[2].decode(errors="replace"))
            return Request(name, "HTTP", method not in ("GET", "HEAD", "OPTIONS"))
        if self._protocol == "MySQL":
            return self._mysql(data)
        if self._protocol == "PostgreSQL":
            return self._postgres(data)
        if not self._protocol and int.from_bytes(data[4:8]) in _POSTGRES_OPENINGS:
            self._protocol = "PostgreSQL"
            return None
        if command := _REDIS.match(data):
            name = command[1].decode().upper()
            return None if name in _REDIS_GREETINGS else Request(name, "Redis", not _REDIS_READS.fullmatch(name))
        return Request("a message", "", True)

    def _postgres(self, data: bytes) -> Request | None:
        statement = b""
        for kind, body in _postgres_messages(data):
            fields = [*body.split(b"\0", 2), b""]
            if kind == b"Q":
                return _sql(fields[0], "PostgreSQL")
            if kind == b"P":
                self._prepared[fields[0]] = fields[1]
            elif kind == b"B":
                statement = self._prepared.get(fields[1], b"")
        return _sql(statement, "PostgreSQL") if statement else None

    def _mysql(self, data: bytes) -> Request | None:
        if len(data) < 5 or data[3]:  # a command begins a new sequence
            return None
        if data[4] == _MYSQL_PREPARE:  # the server numbers statements from 1
            self._prepared[(len(self._prepared) + 1).to_bytes(4, "little")] = data[5:]
        if data[4] == _MYSQL_EXECUTE:
            return _sql(self._prepared.get(data[5:9], b"EXECUTE"), "MySQL")
        return _sql(data[5:], "MySQL") if data[4] == _MYSQL_QUERY else None


def _postgres_messages(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    start = 0
    while len(data) >= start + 5 and (length := int.from_bytes(data[start + 1 : start + 5])) >= 4:
        yield data[start : start + 1], data[start + 5 : start + 1 + length]
        start += 1 + length


def _sql(statement: bytes, protocol: str) -> Request:
    text = _SQL_COMMENT.sub(" ", statement[:4000].decode(errors="replace"))
    verb = next(iter(re.findall(r"[A-Za-z]+", text)), "SQL").upper()[:20]
    table = _SQL_TABLE.search(text)
    name = " ".join([verb, names.steady(re.sub('["`]', "", table[1]))]) if table else verb
    return Request(name, protocol, verb not in ("SELECT", "SHOW", "SET", "BEGIN", "START", "ROLLBACK"))

"""Where a program reaches outside itself, and the failures that can really happen there."""

from collections.abc import Iterator, Mapping
from typing import Literal

from attrs import frozen

from proofkit._scenario.effects import Effect, Exit, Raise, Reset, Respond
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import Link


@frozen
class Failure:
    name: str
    effect: Effect
    at: Literal["entry", "exit"] = "entry"  # at the exit, the work has been done


@frozen
class Edge:
    """A kind of call that can fail. The first of its failures is also tried a few times, and for good."""

    target: str | Link
    failures: tuple[Failure, ...]
    when: str | None = None
    writes: bool = False
    only_in: frozenset[tuple[str, int]] | None = None  # the files and lines whose calls of it are places

    @property
    def probe(self) -> Fault:
        """It never fires in a traced run, but its calls are counted."""
        return Fault(self.target, self.failures[0].effect, when=self.when)


def _os_error(name: str, kind: str, number: int, text: str, at: Literal["entry", "exit"] = "entry") -> Failure:
    return Failure(name, Raise(kind, args=[number, text]), at)


def _http_error(status: int, text: str) -> Failure:
    return Failure(f"a {status} answer", Raise("urllib.error.HTTPError", args=["", status, text, {}, None]))


_KILL = Failure("a kill just after the write", Exit(), "exit")
_LOST = "an answer lost after the work was done"


def _python_edges() -> Iterator[Edge]:
    refused = Failure("a refused connection", Raise("ConnectionRefusedError", "Connection refused"))
    timed_out = Failure("a connection that times out", Raise("TimeoutError", "timed out"))
    lost = Failure(_LOST, Raise("ConnectionResetError", "Connection reset by peer"), "exit")
    yield Edge("socket:socket.connect", (refused, timed_out))
    yield Edge(
        "urllib.request:urlopen", (_http_error(503, "Service Unavailable"), _http_error(429, "Too Many Requests"))
    )
    yield Edge("http.client:HTTPConnection.getresponse", (lost,), "self._method != 'GET'", writes=True)
    yield Edge("http.client:HTTPConnection.getresponse", (lost,), "self._method == 'GET'")
    for method in ("HTTPTransport.handle_request", "AsyncHTTPTransport.handle_async_request"):
        timeout = Failure("an answer that times out", Raise("httpx.ReadTimeout", "timed out"), "exit")
        yield Edge(f"httpx:{method}", (timeout, Failure("a failed connection", Raise("httpx.ConnectError", "failed"))))

    locked = Failure("a locked database", Raise("sqlite3.OperationalError", "database is locked"))
    yield Edge(
        "sqlite3:connect",
        (
            Failure(
                "a database that cannot be opened", Raise("sqlite3.OperationalError", "unable to open database file")
            ),
        ),
    )
    yield Edge("sqlite3:Connection.commit", (locked, _KILL), writes=True)
    for method in (f"{kind}.{name}" for kind in ("Connection", "Cursor") for name in ("execute", "executemany")):
        is_write = "args[0].lstrip()[:6].upper() in ('INSERT', 'UPDATE', 'DELETE', 'REPLAC')"
        yield Edge(f"sqlite3:{method}", (locked,), is_write, writes=True)
        yield Edge(f"sqlite3:{method}", (locked,), "args[0].lstrip()[:6].upper() == 'SELECT'")
    for driver in ("psycopg", "psycopg2"):
        error = Raise(f"{driver}.OperationalError", "server closed the connection unexpectedly")
        yield Edge(f"{driver}:connect", (Failure("a refused connection", error),))
        cursor = "Cursor" if driver == "psycopg" else "extensions.cursor"
        yield Edge(f"{driver}:{cursor}.execute", (Failure("a dropped database connection", error),))

    # On a full disk a file is still opened, and so emptied. It is the write after that which fails.
    full = _os_error("a full disk", "OSError", 28, "No space left on device", "exit")
    yield Edge("builtins:open", (full, _KILL), "'r' not in mode and not isinstance(file, int)", writes=True)
    unreadable = _os_error("a file that cannot be read", "OSError", 5, "Input/output error")
    yield Edge("builtins:open", (unreadable,), "'r' in mode and not isinstance(file, int)")
    for name in ("replace", "rename"):
        yield Edge(
            f"os:{name}", (_os_error("a full disk", "OSError", 28, "No space left on device"), _KILL), writes=True
        )
    yield Edge("subprocess:Popen", (_os_error("a process that cannot start", "OSError", 12, "Cannot allocate memory"),))


def _node_edges() -> Iterator[Edge]:
    refused = Failure("a refused connection", Raise("ECONNREFUSED"))
    timed_out = Failure("a connection that times out", Raise("ETIMEDOUT"))
    fetching = (refused, timed_out, Failure(_LOST, Raise("ECONNRESET"), "exit"))
    yield Edge("node:fetch", fetching, "(arguments[1]?.method ?? 'GET') != 'GET'", writes=True)
    yield Edge("node:fetch", fetching, "(arguments[1]?.method ?? 'GET') == 'GET'")
    for target in ("http:request", "http:get", "https:request", "https:get", "net:connect"):
        yield Edge(f"node:{target}", (refused, timed_out))

    full, unreadable = Failure("a full disk", Raise("ENOSPC")), Failure("a file that cannot be read", Raise("EIO"))
    for place, suffix in (("node:fs", ""), ("node:fs", "Sync"), ("node:fs/promises", "")):
        yield from (
            Edge(f"{place}:{name}{suffix}", (full, _KILL), writes=True)
            for name in ("writeFile", "appendFile", "rename")
        )
        yield Edge(f"{place}:readFile{suffix}", (unreadable,))
    yield Edge("node:fs:createWriteStream", (full,), writes=True)
    yield Edge("node:fs:createReadStream", (unreadable,))
    for name in ("spawn", "execFile", "spawnSync", "execSync", "execFileSync"):
        yield Edge(f"node:child_process:{name}", (Failure("a process that cannot start", Raise("EAGAIN")),))


EDGES = {"python": tuple(_python_edges()), "node": tuple(_node_edges())}  # by runtime


def link_edges(links: Mapping[str, bool]) -> Iterator[Edge]:
    reset = Failure("a reset connection", Reset())
    busy = (Failure("a 503 answer", Respond(503)), Failure("a 429 answer", Respond(429, headers={"Retry-After": "1"})))
    for name, is_http in links.items():
        yield (
            Edge(Link(name, path="/*"), (*busy, reset, Failure(_LOST, Reset(), "exit")))
            if is_http
            else Edge(Link(name), (reset,))
        )

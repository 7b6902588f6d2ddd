"""What a fault is aimed at: a function, a link, or something outside the app's process."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Literal, TypeAlias, get_args

from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._scenario import require

FileAccess: TypeAlias = Literal["read", "create", "open", "write", "overwrite", "sync", "rename", "lock"]

NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
_NODE_BUILTIN = re.compile(r"node(:\w+(/\w+)*)?")
_FORMS = '"package.module:Class.method", "path/to/file.py:function", "path/to/file.ts:function" or "node:fs:open"'


@frozen
class Link:
    """Requests through `run.link(name, …)`; with no method and no path, its connections."""

    name: str
    method: str | None = field(default=None, kw_only=True)
    path: str | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.name("Link's name", self.name)
        if self.method is not None and not require.text("Link's method", self.method).isalpha():
            require.refuse("Link's method", 'an HTTP method such as "GET"', self.method)
        if self.path is not None and not require.text("Link's path", self.path).startswith("/"):
            require.refuse("Link's path", 'a path that starts with "/"', self.path)


def _patterns(given: str | Sequence[str]) -> tuple[str, ...]:
    patterns = [given] if isinstance(given, str) else require.items("File's path", given)
    return tuple(require.text("File's path", pattern) for pattern in patterns)


@frozen
class File:
    """One kind of access to the files that match `path`: a pattern such as "data/*.json", or a list of them."""

    path: tuple[str, ...] = field(converter=_patterns)
    on: FileAccess = field(default="write", kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.one_of("File's on", self.on, *get_args(FileAccess))


@frozen
class Peer:
    """What the app connects to, by a server's name or as "host:port". `request` is such as "POST /pay" or "COMMIT"."""

    name: str
    on: Literal["connect", "request", "idle"] = field(default="request", kw_only=True)
    request: str = field(default="*", kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.text("Peer's name", self.name)
        require.text("Peer's request", self.request)
        require.one_of("Peer's on", self.on, "connect", "request", "idle")
        if self.on != "request" and self.request != "*":
            raise UsageError(f'Peer takes request= only with on="request", not with on={self.on!r}. Leave one out.')


@frozen
class Client:
    """The scenario's own requests to a server, at the point where the "upload" or the "answer" is half sent."""

    server: str
    on: Literal["upload", "answer"] = field(default="answer", kw_only=True)
    request: str = field(default="*", kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.text("Client's server", self.server)
        require.text("Client's request", self.request)
        require.one_of("Client's on", self.on, "upload", "answer")


@frozen
class Child:
    """The start of a child process, by the name of its program."""

    program: str

    def __attrs_post_init__(self) -> None:
        require.text("Child's program", self.program)


@frozen
class PageRequest:
    """What a page's scripts ask of a server: by fetch, XHR, EventSource or WebSocket, or as a further script."""

    server: str
    request: str = field(default="*", kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.text("PageRequest's server", self.server)
        require.text("PageRequest's request", self.request)


SystemTarget: TypeAlias = File | Peer | Client | Child | PageRequest


@frozen
class Function:
    """A function target, taken apart."""

    runtime: Literal["python", "node"]
    place: str  # a file's path, or a module's name: "os", "node:fs/promises", or "node" for Node's globals
    is_file: bool
    name: str  # dotted, with no `<locals>`


def parse_function(target: str) -> Function:
    place, _, name = require.text("a target", target).partition(":")
    if place == "node" and ":" in name:
        place, _, name = target.rpartition(":")
    name = name.replace(".<locals>", "")
    if not place or not all(name.split(".")):
        raise UsageError(f"The target {target!r} does not name a file or module and a function. Write {_FORMS}.")
    if _NODE_BUILTIN.fullmatch(place):
        return Function("node", place, False, name)
    path = PurePosixPath(place)
    if path.is_absolute() or ".." in path.parts:
        raise UsageError(f"The target {target!r} leaves the checkout. Give its path from the repository's root.")
    if path.suffix in NODE_SUFFIXES:
        return Function("node", str(path), True, name)
    is_file = path.suffix == ".py"
    if not all(part.isidentifier() for part in name.split(".")) or not (is_file or _is_module(place)):
        raise UsageError(f"The target {target!r} is neither a Python nor a Node function. Write {_FORMS}.")
    return Function("python", str(path), is_file, name)


def _is_module(place: str) -> bool:
    # Django's migrations, among others, are modules whose names are not identifiers.
    return all(part.replace("-", "_").replace("_", "a").isalnum() for part in place.split("."))


def describe(target: str | Link | SystemTarget) -> str:
    match target:
        case Link():
            words = ["link", target.name, target.method and target.method.upper(), target.path]
        case File():
            words = ["file", " or ".join(target.path), f"({target.on})"]
        case Peer():
            words = ["peer", target.name, f"({target.on})" if target.request == "*" else target.request]
        case Client():
            words = ["client of", target.server, target.request.strip("*"), f"({target.on})"]
        case Child():
            words = ["child", target.program]
        case PageRequest():
            words = ["page's request to", target.server, target.request.strip("*")]
        case _:
            return target
    return " ".join(filter(None, words))

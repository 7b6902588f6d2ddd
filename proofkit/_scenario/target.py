"""What a fault is aimed at: a function, or the traffic through a link."""

import re
from pathlib import PurePosixPath
from typing import Literal

from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._scenario import require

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


def describe(target: str | Link) -> str:
    if isinstance(target, str):
        return target
    return " ".join(filter(None, ["link", target.name, target.method and target.method.upper(), target.path]))

"""Making the exception that a Raise names."""

from __future__ import annotations

import errno
import marshal
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_CODES = "EACCES EAGAIN ECHILD ECONNABORTED ECONNREFUSED ECONNRESET EEXIST EINTR EISDIR ENOENT ENOTDIR EPIPE ESRCH"
# TimeoutError is not among them: that of a socket or of asyncio has no errno.
_ERRNOS = {type(OSError(number, "")): number for number in map(vars(errno).get, _CODES.split())}


class Unusable(Exception):
    """The exception cannot be found or built."""


def build(effect: dict[str, Any], namespace: dict[str, Any]) -> BaseException:
    name = effect["error"]
    kind = RuntimeError if name is None else _find(name, namespace)
    if not (isinstance(kind, type) and issubclass(kind, BaseException)):
        raise Unusable(f"Raise names {name}, which is not an exception class.")
    args, attributes = marshal.loads(marshal.dumps((effect["args"], effect["attributes"] or {})))
    try:
        error = _construct(kind, _usual_args(kind, effect) if args is None else args, attributes)
    except Exception as failure:
        remedy = "Give its constructor's arguments as args=[…], or name a base class that takes a message."
        raise Unusable(f"the exception {name} cannot be built: {describe(failure)}. {remedy}") from None
    return error


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _usual_args(kind: type[BaseException], effect: dict[str, Any]) -> list[Any]:
    has_errno = kind in _ERRNOS and "errno" not in (effect["attributes"] or {})
    return [_ERRNOS[kind], effect["message"]] if has_errno else [effect["message"]]  # type: ignore[index]


def _construct(kind: type[BaseException], args: list[Any], attributes: dict[str, Any]) -> BaseException:
    try:
        error = kind(*args)
    except Exception:
        if not attributes:
            raise
        return kind(**attributes)
    for attribute, value in attributes.items():
        setattr(error, attribute, value)
    return error


def _find(name: str, namespace: dict[str, Any]) -> object:
    """As the target's module would read the name, or else as an import."""
    try:
        return eval(name, namespace)  # unlike a look into the dict, this resolves a lazy import
    except Exception:
        pass
    parts = name.split(".")
    for length in range(len(parts) - 1, 0, -1):
        module = ".".join(parts[:length])
        try:
            __import__(module)
            return _follow(sys.modules[module], parts[length:])
        except Exception:
            continue
    remedy = 'Name a builtin, a class that the target\'s module has, or one with its module: "sqlite3.Error".'
    raise Unusable(f"the exception class {name} cannot be found.{_same_name_elsewhere(name)} {remedy}")


def _follow(found: object, names: list[str]) -> object:
    for name in names:
        found = getattr(found, name)
    return found


def _same_name_elsewhere(name: str) -> str:
    kinds = [BaseException]
    for kind in kinds:
        kinds += type.__subclasses__(kind)
    last = name.rpartition(".")[2].lower()
    names = {f"{kind.__module__}.{kind.__qualname__}" for kind in kinds if kind.__name__.lower() == last}
    return f" Did you mean {' or '.join(sorted(each.removeprefix('builtins.') for each in names))}?" if names else ""

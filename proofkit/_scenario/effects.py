"""What a fault does when it fires."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from attrs import field, frozen

from proofkit._errors import UsageError
from proofkit._scenario import require

_MESSAGE = "injected defect"
_CLASS_NAME = re.compile(r"(?!\d)[\w$]+(\.(?!\d)[\w$]+)*")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


@frozen
class Raise:
    """Raise `error`, a class name such as "sqlite3.OperationalError", with `attributes` set on it.

    Its constructor gets `message`, or else `args`: `Raise("OSError", args=[28, "No space left on device"])`.
    In Effect, a tagged error is a typed failure and any other a defect, unless `typed` says otherwise.
    """

    error: str | None = None
    message: str = _MESSAGE
    args: Sequence[Any] | None = field(default=None, kw_only=True, hash=False)
    attributes: Mapping[str, Any] | None = field(default=None, kw_only=True, hash=False)
    typed: bool | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        _require_error(self)
        if self.typed is not None:
            require.flag("Raise's typed", self.typed)
        if not isinstance(require.json_value("Raise's args", self.args), list | None):
            require.refuse("Raise's args", "a list, even of one item", self.args)
        if self.args is not None and self.message != _MESSAGE:
            raise UsageError("Raise takes a message or args, not both. Put the message among the args.")


@frozen
class Callback:
    """Pass an error, made as by `Raise`, to a JavaScript function's error-first callback, asynchronously."""

    error: str | None = None
    message: str = _MESSAGE
    attributes: Mapping[str, Any] | None = field(default=None, kw_only=True, hash=False)

    def __attrs_post_init__(self) -> None:
        _require_error(self)


def _require_error(effect: Raise | Callback) -> None:
    whose = f"{type(effect).__name__}'s"
    if effect.error is not None and not (isinstance(effect.error, str) and _CLASS_NAME.fullmatch(effect.error)):
        require.refuse(f"{whose} error", 'a class name in quotes, such as "ConnectionError"', effect.error)
    require.text(f"{whose} message", effect.message, empty=True)
    if not isinstance(require.json_value(f"{whose} attributes", effect.attributes), dict | None):
        require.refuse(f"{whose} attributes", "a dict", effect.attributes)


@frozen
class Return:
    """Return `value`, which is JSON, in place of the function's own result."""

    value: Any = field(hash=False)

    def __attrs_post_init__(self) -> None:
        require.json_value("Return's value", self.value)


@frozen
class Exit:
    """End the process at once with `code`, or by SIGKILL."""

    code: int | None = None

    def __attrs_post_init__(self) -> None:
        if self.code is not None:
            require.integer("Exit's code", self.code, most=255)


@frozen
class Delay:
    """Wait, then go on. In a sync function this blocks its thread."""

    seconds: float

    def __attrs_post_init__(self) -> None:
        require.seconds("Delay's seconds", self.seconds)


@frozen
class Hold:
    """Wait until `run.release(fault)`, then go on. In a sync function this blocks its thread."""


@frozen
class Reset:
    """Reset the connection without answering."""


@frozen
class Respond:
    """Answer in the server's place."""

    status: int
    body: str = field(default="", kw_only=True)
    headers: Mapping[str, str] | None = field(default=None, kw_only=True, hash=False)

    def __attrs_post_init__(self) -> None:
        require.integer("Respond's status", self.status, least=200, most=599)
        require.text("Respond's body", self.body, empty=True)
        if not isinstance(self.headers, Mapping | None):
            require.refuse("Respond's headers", "a dict", self.headers)
        for name, value in (self.headers or {}).items():
            if not _HEADER_NAME.fullmatch(require.text("a header's name", name)):
                require.refuse("a header's name", "one word", name)
            if not isinstance(value, str) or re.search(r"[\r\n\0]", value):
                require.refuse(f"Respond's header {name}", "a string with no line break", value)


@frozen
class Truncate:
    """Pass on the first `after_bytes` of the answer's body, then cut the connection."""

    after_bytes: int

    def __attrs_post_init__(self) -> None:
        require.integer("Truncate's after_bytes", self.after_bytes)


@frozen
class DiskFull:
    """Write half of the bytes, and then find no space until the file is opened again or the next step begins."""


@frozen
class DiskError:
    """Fail with an I/O error."""


@frozen
class Locked:
    """Find that another process holds the lock."""


@frozen
class PowerCut:
    """After the step that wrote, kill its servers, lose what they had not synced, and start them again.

    With `undo_renames`, a rename is lost too, unless its folder was synced afterwards.
    """

    undo_renames: bool = field(default=False, kw_only=True)

    def __attrs_post_init__(self) -> None:
        require.flag("PowerCut's undo_renames", self.undo_renames)


@frozen
class Refuse:
    """Refuse the connection, or the start of the child process."""


@frozen
class Missing:
    """Find that the child's program is not installed."""


@frozen
class Silence:
    """Never answer. With at="exit" the peer does the work, and its answer comes only when the app asks again."""


@frozen
class Stall:
    """Pass on the head of an HTTP answer and the first byte of its body, and then nothing more."""


@frozen
class Deadlock:
    """Have PostgreSQL fail the statement as the victim of a deadlock, which aborts its transaction."""


SystemEffect: TypeAlias = DiskFull | DiskError | Locked | PowerCut | Refuse | Missing | Silence | Stall | Deadlock
FunctionEffect: TypeAlias = Raise | Callback | Return | Exit | Delay | Hold
LinkEffect: TypeAlias = Reset | Respond | Truncate | Delay | Hold
Effect: TypeAlias = FunctionEffect | LinkEffect | SystemEffect

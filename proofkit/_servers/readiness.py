"""The four ways to tell that a server is ready. Each probe gives None once it is, or else what is still missing."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Caution
from proofkit._requests import spelling
from proofkit._requests.origin import Origin
from proofkit._requests.response import outcome, response
from proofkit._scenario import require

Ready: TypeAlias = str | re.Pattern[str] | Callable[[Any], object] | Callable[[], object] | None
Probe: TypeAlias = Callable[[float], str | None]  # it may take that many seconds

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LONGEST_LINE = 2**16


def checked(ready: Ready) -> Ready:
    if isinstance(ready, str) and ready.startswith("/"):
        return spelling.target("ready", ready)
    is_pattern = isinstance(ready, re.Pattern) and isinstance(ready.pattern, str)
    is_function = callable(ready) and (_takes(ready) or _takes(ready, "server"))
    if not (is_pattern or is_function or ready is None):
        forms = 'a path such as "/health", re.compile("a log line"), a function of the server, or None'
        require.refuse("ready", forms, ready)
    return ready


def path(origin: Origin, target: str, listening: Probe) -> Probe:
    def probe(seconds: float) -> str | None:
        if missing := listening(seconds):
            return missing
        try:
            answered = response("", origin.send("GET", target, timeout=seconds, read_body=False))
        except ProofkitError as error:
            return f"GET {target} failed: {error}. For another protocol pass ready=None."
        if answered.status is None:
            return f"GET {target} {outcome(answered)}."
        if answered.status == 404 and target != "/":
            message = f"{origin.name} counted as ready although GET {target} answered 404. Check its ready= path."
            origin.journal.add(Caution(message=message))
        return None if answered.status < 500 else f"GET {target} answered {answered.status}."

    return probe


def log_line(pattern: re.Pattern[str], log: Path) -> Probe:
    """Only what is printed from now on counts, not the lines of an earlier start."""
    position, unfinished = log.stat().st_size, b""

    def probe(_: float) -> str | None:
        nonlocal position, unfinished
        with log.open("rb") as file:
            file.seek(position)
            fresh = file.read()
        position += len(fresh)
        lines = (unfinished + fresh).split(b"\n")
        unfinished = lines[-1][-_LONGEST_LINE:]
        texts = (_COLOUR.sub("", line.decode(errors="replace")).removesuffix("\r") for line in lines)
        if fresh and any(map(pattern.search, texts)):
            return None
        return f"no line of its log matched `{pattern.pattern}`. If it holds its output back, make it flush."

    return probe


def function(condition: Callable[..., object], server: object) -> Probe:
    arguments = () if _takes(condition) else (server,)

    def probe(_: float) -> str | None:
        try:
            answer = condition(*arguments)
        except UsageError:
            raise
        except (OSError, ProofkitError) as error:  # what asking a server that is not up yet comes to
            return f"its ready function raised: {error}"
        if inspect.iscoroutine(answer):
            answer.close()
            raise UsageError("ready must be a plain function, not an async one.")
        return None if answer else "its ready function never returned a true value."

    return probe


def _takes(condition: Callable[..., object], *arguments: object) -> bool:
    try:
        inspect.signature(condition).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # a built-in that does not say
        return not arguments
    return True

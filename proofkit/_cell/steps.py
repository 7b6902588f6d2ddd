"""Noticing when the scenario looks at the app. A defect that fires after its last look cannot show in a check.

A scenario may look through proofkit, Playwright, a library of its own or a plain file. So this follows its calls, as
a profiler does, and takes every one that can reach outside the process for a look.
"""

import re
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal, TypeAlias

from proofkit._evidence.events import WAIT
from proofkit._evidence.journal import Journal
from proofkit._faults.calls import Step
from proofkit._processes.wait import until

_Kind: TypeAlias = Literal["look", "wait", "neither"]

_LOOKING_MODULES = (
    "proofkit._servers.server",
    "proofkit._requests.client",
    "proofkit._agents",
    "proofkit._standins",
    "proofkit._cell.tests",
)
# These only call something else, which decides.
_PASSING_MODULES = ("proofkit._processes.wait", "proofkit._browser.event_loops", "proofkit._cell.observing")
_LOOKING_METHODS = {"server", "command", "tests", "cookie", "stored", "tapped"}  # of Run
_WAITS = {"window", "wait_fired", "sleep", "wait_for_timeout"}
_IO_MODULES = {"_io", "io", "posix", "mmap", "select", "_socket", "_ssl", "_sqlite3", "sqlite3"}
# After one of these, the scenario may hear from the app at any moment.
_LISTENING = {"on", "once", "route", "route_web_socket", "expose_binding", "expose_function"}
_THREAD_STARTS = {"start_new_thread", "start_joinable_thread"}
# The methods of proofkit and Playwright that can set the app to work. Their other methods only read.
_ACTION = re.compile(
    r"server|command|tests|start|stop|kill|release|recover|call_tool|request|fetch|get|head|post|put|patch|delete"
    r"|goto|go_.*|reload|close|(dbl)?click|tap|hover|focus|blur|fill|clear|type|insert_text|press.*|(un)?check"
    r"|se(lect|t)_.*|drag_.*|drop|dispatch_event|scroll_.*|down|up|move|wheel|eval.*|fast_forward|run_for"
)
_POLLS = {"get", "head", "evaluate"}  # inside run.until, these only read too


class StepTracker:
    def __init__(self, journal: Journal, totals: Callable[[], tuple[int, ...]]) -> None:
        self._journal, self._totals = journal, totals
        self._seen = totals()
        self.after_firing = 0  # the looks that began once a firing had been seen
        self._listening = False
        self._inside: FrameType | None = None  # the frame whose return ends the present step
        self._builtin = False  # the step is a call of a built-in function, which has no frame of its own
        self._step: tuple[_Kind, str, float] = ("neither", "", 0)
        self._action, self._ended = "", time.time()  # the last action, and when the last step ended
        self._page_actions: Counter[str] = Counter()

    def seen(self) -> tuple[int, ...]:
        """Each fault's firings by the end of the last look."""
        return self._totals() if self._listening or sys.getprofile() != self.notice else self._seen

    def notice(self, frame: FrameType, event: str, called: Any) -> None:
        """For `sys.setprofile`, on the scenario's thread."""
        if self._inside:
            if frame is self._inside and event in ("return", "c_return", "c_exception"):
                self._end(event)
        elif event == "call" and (kind := _kind_of_function(frame)):
            self._listening |= frame.f_code.co_name in _LISTENING
            self._begin(frame, kind, _label(frame) if kind == "look" else "")
        elif event == "c_call":
            self._listening |= called.__name__ in _THREAD_STARTS
            if kind := _kind_of_builtin(called):
                self._begin(frame, kind, "", builtin=True)

    def _begin(self, frame: FrameType, kind: _Kind, label: str, *, builtin: bool = False) -> None:
        self._inside, self._builtin = frame, builtin
        self.after_firing += kind == "look" and any(self._seen)
        began = time.time()
        if label and _only_reads(frame):
            began = self._ended  # what the last action set off runs before or during this look, by chance
        elif kind == "look":
            self._action = self._numbered(label) if label and _is_playwright(frame) else label
        self._step = (kind, WAIT if kind == "wait" else label, began)

    def _numbered(self, label: str) -> str:
        """A click's label does not say on what."""
        self._page_actions[label] += 1
        return f"{label} no. {self._page_actions[label]}"

    def _end(self, event: str) -> None:
        if self._builtin == (event == "return"):
            return
        self._inside, (kind, label, began) = None, self._step
        if kind == "look":
            self._seen = self._totals()
        self._ended = time.time()
        if label:
            self._journal.add(Step(label, WAIT if kind == "wait" else self._action, began, self._ended))


def _kind_of_function(frame: FrameType) -> _Kind | None:
    """None for the scenario's own code and the standard library's, whose calls decide."""
    module, name = frame.f_globals.get("__name__") or "", frame.f_code.co_name
    if module.startswith(_PASSING_MODULES) or (module == "proofkit._cell.run" and name in ("until", "observe")):
        return None
    if module.startswith("proofkit."):
        looks = module.startswith(_LOOKING_MODULES) or (module == "proofkit._cell.run" and name in _LOOKING_METHODS)
        return "look" if looks else "wait" if name in _WAITS else "neither"
    if "-packages/" in frame.f_code.co_filename:
        return "wait" if name in _WAITS else "look"
    return None


def _kind_of_builtin(function: Any) -> _Kind | None:
    module = function.__module__ or type(function.__self__).__module__
    if module == "time":
        return "wait" if function.__name__ == "sleep" else None
    is_extension = bool(function.__module__) and module.partition(".")[0] not in sys.stdlib_module_names
    return "look" if module in _IO_MODULES or is_extension else None


def _only_reads(frame: FrameType) -> bool:
    name = frame.f_code.co_name
    if name in _POLLS:
        return any(caller.f_code is until.__code__ for caller, _ in traceback.walk_stack(frame))
    return not _ACTION.fullmatch(name)


def _is_playwright(frame: FrameType) -> bool:
    return bool(frame.f_globals["__name__"].startswith("playwright."))


def _label(frame: FrameType) -> str:
    """Such as "get /work", for a method of proofkit's or Playwright's. A query often holds a token, so it goes."""
    code = frame.f_code
    if not frame.f_globals["__name__"].startswith(("proofkit.", "playwright.")):
        return ""
    first = frame.f_locals.get(code.co_varnames[1]) if code.co_argcount > 1 else None
    is_place = code.co_varnames[1:2] in (("path",), ("method",), ("url",), ("selector",), ("name",)) and isinstance(
        first, str
    )
    return f"{code.co_name} {str(first).partition('?')[0]}" if is_place else code.co_name

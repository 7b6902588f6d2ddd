"""Noticing the scenario's steps, and when it looks at the app. A defect after its last look cannot show in a check.

A scenario may look through proofkit, Playwright, a library of its own or a plain file. So this follows its calls, as
a profiler does, and takes every one that can reach outside the process for a look.
"""

import functools
import re
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal, NamedTuple, TypeAlias

from proofkit._evidence.events import WAIT, Step
from proofkit._evidence.journal import Journal
from proofkit._faults.calls import Span
from proofkit._processes.standalone.endings import ending
from proofkit._processes.wait import until
from proofkit._requests.client import last_request
from proofkit._requests.response import Response
from proofkit._scenario.marks import MARKS
from proofkit._servers.command import Completed
from proofkit._servers.server import Server

_Kind: TypeAlias = Literal["request", "start", "command", "tests", "action", "page", "look", "wait", "neither"]
_Result: TypeAlias = Literal["ok", "failed", "hung", "crashed"]

_WAITS = {"sleep", "wait_for_timeout"}  # in libraries
_IO_MODULES = {"_io", "io", "posix", "mmap", "select", "_socket", "_ssl", "_sqlite3", "sqlite3"}
# After one of these, the scenario may hear from the app at any moment.
_LISTENING = {"on", "once", "route", "route_web_socket", "expose_binding", "expose_function"}
_THREAD_STARTS = {"start_new_thread", "start_joinable_thread"}
# The methods of Playwright that are known only to read. Any other may set the app to work.
_PAGE_READS = re.compile(
    r"_.*|is_.*|inner_.*|text(_content)?|all(_.*)?|count|get_.*|input_value|content|title|(frame_)?locator|filter|nth"
    r"|and_|or_|frame|wait_for.*|expect.*|(not_)?to_.*|screenshot|bounding_box|aria_snapshot|query_selector.*"
    r"|cookies|storage_state|json(_value)?|body|header.*|set_default_.*|on|once|remove_listener"
)
_POLLS = {"GET", "HEAD", "get", "head", "evaluate"}  # inside run.until, these only read too
_CRASHES = {-4, -6, -7, -8, -11}  # the signals that a program brings on itself


class _Call(NamedTuple):
    frame: FrameType  # whose return ends it
    kind: _Kind
    label: str
    began: float
    is_builtin: bool  # and so has no frame of its own


class StepTracker:
    def __init__(
        self,
        journal: Journal,
        totals: Callable[[], tuple[int, ...]],
        *,
        before_step: Callable[[str], object],
        after_step: Callable[[], object],
    ) -> None:
        self._journal, self._totals = journal, totals
        self._before_step, self._after_step = before_step, after_step
        self._seen = self._fired = totals()
        self.fired_in: list[str] = []  # the steps in which a fault fired
        self._listening = False
        self._call: _Call | None = None
        self._action, self._ended = "", time.time()  # the last action, and when the last call ended
        self._published = functools.cache(lambda label: journal.redactor().text(label))
        self._labels: Counter[str] = Counter()
        self.current = ""  # the name of the last step that began
        self.looked_again = False  # since it ended
        self._failed_answer: object = None  # of that step
        self.requests: dict[str, Callable[[], Response]] = {}  # how to send each again, by its step

    def seen(self) -> tuple[int, ...]:
        """Each fault's firings by the end of the last look."""
        return self._totals() if self._listening or sys.getprofile() != self.notice else self._seen

    def is_failed_answer(self, actual: object, expected: object) -> bool:
        """Whether a value is just what the last step said as it failed, whatever the scenario has read since."""
        answer = self._failed_answer
        if isinstance(answer, Completed):
            texts, is_status = [answer.stdout, answer.stderr], (actual, expected) == (answer.returncode, 0)
        elif isinstance(answer, Response):
            texts, is_status = [answer.text], actual == answer.status and expected in range(200, 400)
        else:
            return False
        return is_status or any(actual in (text, text.strip(), text.splitlines()) for text in texts if text.strip())

    def end(self) -> None:
        """Note the firings that have come since the last step began."""
        if (totals := self._totals()) != self._fired:
            self._fired = totals
            self.fired_in.append(self.current)

    def notice(self, frame: FrameType, event: str, given: Any) -> None:
        """For `sys.setprofile`, on the scenario's thread."""
        if call := self._call:
            if frame is call.frame and event in (("c_return", "c_exception") if call.is_builtin else ("return",)):
                self._end(call, given)
        elif event == "call" and (kind := _kind_of_function(frame)):
            self._listening |= frame.f_code.co_name in _LISTENING
            self._begin(frame, kind, _label(frame, kind))
        elif event == "c_call":
            self._listening |= given.__name__ in _THREAD_STARTS
            if kind := _kind_of_builtin(given):
                self._begin(frame, kind, "", is_builtin=True)

    def _begin(self, frame: FrameType, kind: _Kind, label: str, *, is_builtin: bool = False) -> None:
        began = time.time()
        if kind == "look":
            self.looked_again = True
            if label:  # what the last action set off runs before or during this look, by chance
                began = self._ended
            else:
                self._action = ""
        elif kind not in ("wait", "neither"):
            self.end()
            label = self._published(label)  # by which a sweep, that reads only sealed cells, will name it
            self._labels[label] += 1
            self.current = f"{label} no. {self._labels[label]}" if self._labels[label] > 1 else label
            # A click's label does not say on what.
            self._action = f"{label} no. {self._labels[label]}" if kind == "page" else label
            self.looked_again = False
            self._before_step(self.current)
        self._call = _Call(frame, kind, WAIT if kind == "wait" else label, began, is_builtin)

    def _end(self, call: _Call, returned: object) -> None:
        self._call, kind, step = None, call.kind, ""
        if kind not in ("wait", "neither"):
            self._seen = self._totals()
        if kind != "look" and kind != "wait" and kind != "neither":
            step, at, (result, answer) = self.current, self._journal.at(call.began), _result(kind, returned)
            self._failed_answer = returned if result != "ok" else None
            if kind == "request" and (send := last_request(call.frame.f_locals["self"])):
                self.requests[step] = send
            self._after_step()
            ended = self._journal.now()
            self._journal.add(
                Step(
                    name=step,
                    label=call.label,
                    kind=kind,
                    at=at,
                    ended=ended,
                    result=result,
                    answer=answer,
                    status=_status(returned),
                )
            )
        self._ended = time.time()
        if call.label:
            action = WAIT if kind == "wait" else self._action
            self._journal.add(Span(call.label, action, call.began, self._ended, step=step))


def _result(kind: _Kind, returned: object) -> tuple[_Result, str]:
    if isinstance(returned, list):  # of actions that ran together
        return next((each for each in (_result(kind, one) for one in returned) if each[0] != "ok"), ("ok", ""))
    if isinstance(returned, Response) and returned.status is None:
        return ("hung", "hung") if returned.error == "timeout" else ("failed", f"was {returned.error}")
    if isinstance(returned, Completed):
        status = returned.returncode
        result: _Result = "hung" if returned.timed_out else "crashed" if status in _CRASHES else "failed"
        return result if status else "ok", "hung" if returned.timed_out else ending(status)
    if isinstance(returned, Server) and not returned.running:
        return "failed", "did not start"
    if answered := _status(returned):
        return "ok" if answered < 400 else "failed", f"answered {answered}"
    return "failed" if returned is None and kind in ("request", "command") else "ok", ""


def _status(returned: object) -> int | None:
    """Of proofkit's responses and Playwright's."""
    return status if isinstance(status := getattr(returned, "status", None), int) else None


def _kind_of_function(frame: FrameType) -> _Kind | None:
    """None for the scenario's own code and the standard library's, whose calls decide."""
    code, module = frame.f_code, frame.f_globals.get("__name__") or ""
    if mark := MARKS.get(code):
        is_poll = mark == "request" and str(frame.f_locals["method"]).upper() in _POLLS and _is_polling(frame)
        return None if mark == "delegates" else "look" if is_poll else mark
    if module.partition(".")[0] == "proofkit":
        return "neither"
    if "-packages/" not in code.co_filename:
        return None
    if code.co_name in _WAITS:
        return "wait"
    if not _is_playwright(frame) or _PAGE_READS.fullmatch(code.co_name):
        return "look"
    owner = frame.f_locals.get("self")
    is_property = owner is None or isinstance(getattr(type(owner), code.co_name, None), property)
    return "look" if is_property or (code.co_name in _POLLS and _is_polling(frame)) else "page"


def _kind_of_builtin(function: Any) -> _Kind | None:
    module = function.__module__ or type(function.__self__).__module__
    if module == "time":
        return "wait" if function.__name__ == "sleep" else None
    is_extension = bool(function.__module__) and module.partition(".")[0] not in sys.stdlib_module_names
    return "look" if module in _IO_MODULES or is_extension else None


def _is_polling(frame: FrameType) -> bool:
    return any(caller.f_code is until.__code__ for caller, _ in traceback.walk_stack(frame))


def _is_playwright(frame: FrameType) -> bool:
    return bool(frame.f_globals["__name__"].startswith("playwright."))


def _label(frame: FrameType, kind: _Kind) -> str:
    """Such as "GET /work" or "goto /shop", for a method of proofkit's or Playwright's."""
    code, given = frame.f_code, frame.f_locals
    if kind in ("wait", "neither") or not (code in MARKS or _is_playwright(frame)):
        return ""
    if MARKS.get(code) == "request":
        return f"{str(given['method']).upper()} {_steady(given['path'])}"
    if isinstance(server := given.get("self"), Server) and kind != "look":
        return f"{code.co_name} {server.name}"
    name = code.co_varnames[1] if code.co_argcount > 1 else ""
    is_place = name in ("path", "url", "selector", "name") and isinstance(given[name], str)
    return f"{code.co_name} {_steady(given[name])}" if is_place else code.co_name


def _steady(place: object) -> str:
    """The same in every cell. A query often holds a token, so it goes, as do the port and any long id."""
    path = re.sub(r"^https?://[^/]*", "", str(place).partition("?")[0])
    return re.sub(r"(?<=/)(?=[^/]*\d)[^/]{8,}", "*", path)

"""What a patched function calls. Nothing but the declared effect may ever reach the app."""

from __future__ import annotations

import marshal
import sys
from _thread import _local

from . import exceptions, points, stack, values
from .counter import CallCounter
from .reports import append_line
from .system import Original

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterator
    from typing import Any

    from .reports import Reports
    from .values import Arguments

_SIGKILL = 9
_POLL = 0.02
_GREEN = ("gevent", "eventlet")
_thread_state = _local()


class Leaving:
    """Around the body of a function with a fault at its exit."""

    __slots__ = ("_arguments", "_fault", "_when")

    def __init__(self, fault: LiveFault, when: Callable[[], object] | None, arguments: Arguments) -> None:
        self._fault = fault
        self._arguments = arguments
        self._when = when

    def __enter__(self) -> None:
        pass

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None and self._fault.fires(self._when, self._arguments):
            if self._fault.kind in ("raise", "return"):
                raise self._fault.Fired
            self._fault.act()

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, failure: object, *_: object) -> None:
        if failure is None and self._fault.fires(self._when, self._arguments):
            await self._fault.wait()


class LiveFault:
    class Fired(BaseException):
        """Leaves the `with` around a body for the `except` just outside it, where the function raises or returns."""

    def __init__(self, fault: dict[str, Any], config: dict[str, Any], reports: Reports) -> None:
        self.id: str = fault["id"]
        self.at: str = fault["at"]
        self.when: str | None = fault["when"]
        self.kind: str = fault["effect"]["kind"]
        self._effect: dict[str, Any] = fault["effect"]
        self._caller: str | None = fault["caller"] and fault["caller"].replace(".<locals>", "")
        self._checkout: str = config["checkout"]
        self._at_edge: bool = fault["detail"]["standard"]
        self._namespace: dict[str, Any] | None = None
        self._errors: list[BaseException] = []
        self._counter = CallCounter(fault, config)
        self._reports = reports
        # This module's names are gone by the time that Python's last objects are freed.
        self._leaving = Leaving
        self._is_finalizing = Original.is_finalizing

    def stand_at_edge(self, namespace: dict[str, Any]) -> None:
        """The target is in C, so it has no frame in which to look up an exception's name."""
        self._at_edge = True
        self._namespace = namespace

    def fires(self, when: Callable[[], object] | None, arguments: Arguments) -> bool:
        arming = self._counter.state[0]
        if not arming or self._is_finalizing():
            return False
        try:
            if self._at_edge and not self._is_for_the_app():
                return False
            if (self._caller and not self._has_caller(self._caller)) or (when and not self._holds(when)):
                return False
            return self._counter.count(arming, arguments) and (self.kind != "raise" or self._prepare_error())
        except RecursionError:  # the app has used up its stack, and this call goes on uncounted
            return False
        except (OSError, ValueError) as error:
            self._reports.error(self.id, f"a call could not be counted: {error!r}")
            return False

    def leaving(self, when: Callable[[], object] | None, arguments: Arguments) -> Leaving:
        describing = self._counter.may_describe() and not self._is_finalizing()
        return self._leaving(self, when, values.flatten(arguments) if describing else ())

    def error(self) -> BaseException:
        """The target itself raises it, so that its traceback has no frame of the hook's to show or to keep alive."""
        return self._errors.pop()

    def act(self) -> None:
        if self.kind == "exit":
            if self._effect["code"] is None:
                Original.kill(Original.getpid(), _SIGKILL)
            Original.exit(self._effect["code"] or 0)
        try:
            for pause in self._pauses():
                _blocking_sleep()(pause)
        finally:
            self._counter.resume()

    async def wait(self) -> None:
        try:
            sleep = _async_sleep()
            if sleep is None:
                self._reports.error(self.id, "a Delay or Hold in a coroutine needs asyncio or Trio to be running.")
                return
            for pause in self._pauses():
                await sleep(pause)
        finally:
            self._counter.resume()

    def value(self) -> Any:
        """A copy, since the app may change it."""
        return marshal.loads(marshal.dumps(self._effect["value"]))

    def items(self) -> list[Any]:
        items = self.value()
        if items is not None and not isinstance(items, list):
            self._reports.error(self.id, "it is a generator, so Return takes a list of the items to yield.")
            return []
        return items or []

    def _pauses(self) -> Iterator[float]:
        if self.kind == "delay":
            yield self._effect["seconds"]
        if "point" in self._effect:
            yield from points.pauses(self._effect["point"])
            return
        while self.kind == "hold" and self._counter.is_held():
            yield _POLL

    def _prepare_error(self) -> bool:
        target = stack.target()
        try:
            self._errors.append(exceptions.build(self._effect, self._namespace or (target.f_globals if target else {})))
        except exceptions.Unusable as problem:
            self._reports.error(self.id, str(problem))
            return False
        return True

    def _is_for_the_app(self) -> bool:
        return not getattr(_thread_state, "asking", False) and stack.is_for_the_app(self._checkout, self._caller)

    def _has_caller(self, name: str) -> bool:
        if stack.has_caller(name):
            return True
        if self._reports.is_news("caller", self.id):
            names = ", ".join(list(dict.fromkeys(frame.f_code.co_name for frame in stack.callers()))[:8]) or "nothing"
            self._reports.add("hint", id=self.id, message=f"caller={name!r} excluded a call made under {names}.")
        return False

    def _holds(self, when: Callable[[], object]) -> bool:
        if getattr(_thread_state, "asking", False):  # the expression itself called the target
            return False
        _thread_state.asking = True
        try:
            answer = bool(when())
        except Exception as error:
            self._reports.error(self.id, f"when={self.when!r} failed with {exceptions.describe(error)}")
            return False
        finally:
            _thread_state.asking = False
        if not answer and self._reports.is_news("when", self.id):
            self._reports.add("hint", id=self.id, message=f"when={self.when!r} excluded at least one call.")
        return answer


class LiveTap:
    def __init__(self, tap: dict[str, Any], reports: Reports) -> None:
        self.id: str = tap["id"]
        self._values: str = tap["values"]
        self._reports = reports

    def saw(self, value: object) -> None:
        """A call that raised gives the tap itself."""
        if value is not self:
            try:
                append_line(self._values, {"value": value})
            except Exception as error:
                self._reports.error(self.id, f"a result could not be recorded: {type(error).__name__}")


def _blocking_sleep() -> Callable[[float], None]:
    """Under gevent or eventlet, a slow call lets the other greenlets run. Any other stand-in is a test's."""
    sleep = getattr(sys.modules.get("time"), "sleep", None)
    is_green = str(getattr(sleep, "__module__", "")).startswith(_GREEN)
    return sleep if sleep and is_green else Original.sleep


def _async_sleep() -> Callable[[float], Awaitable[None]] | None:
    """From where it is defined, since tests mock `asyncio.sleep`."""
    for tasks, timers in (("asyncio.tasks", "asyncio.tasks"), ("trio.lowlevel", "trio._timeouts")):
        try:
            if sys.modules[tasks].current_task():
                sleep: Callable[[float], Awaitable[None]] = sys.modules[timers].sleep
                return sleep
        except (KeyError, RuntimeError):
            continue
    return None

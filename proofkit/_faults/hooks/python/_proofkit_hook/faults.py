"""What a patched function calls. Nothing but the declared effect may ever reach the app."""

from __future__ import annotations

import marshal
import os
import sys
import time
from _thread import _local

from . import exceptions, stack, values
from .counter import CallCounter
from .reports import append_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterator
    from typing import Any

    from .reports import Reports
    from .values import Arguments

_SIGKILL = 9
_POLL = 0.02
_thread_state = _local()


class LiveFault:
    class Returned(BaseException):
        """Carries a Return out of the `with` around a body, to the `except` just outside it."""

    def __init__(self, fault: dict[str, Any], config: dict[str, Any], reports: Reports) -> None:
        self.effect: dict[str, Any] = fault["effect"]
        self._id: str = fault["id"]
        self._when: str | None = fault["when"]
        self._caller: str | None = fault["caller"] and fault["caller"].replace(".<locals>", "")
        self._counter = CallCounter(fault, config)
        self._reports = reports

    def fires(self, when: Callable[[], object] | None, arguments: Arguments) -> bool:
        arming = self._counter.state[0]
        try:
            if not arming or (self._caller and not self._has_caller(self._caller)) or (when and not self._holds(when)):
                return False
            return self._counter.count(arming, arguments)
        except (OSError, ValueError) as error:
            self._reports.error(self._id, f"a call could not be counted: {error!r}")
            return False

    def leaving(self, when: Callable[[], object] | None, arguments: Arguments) -> Leaving:
        return Leaving(self, when, values.flatten(arguments) if self._counter.may_describe() else ())

    def act(self) -> None:
        kind = self.effect["kind"]
        if kind == "raise":
            if (error := self._exception()) is not None:
                raise error
        elif kind == "return":
            raise self.Returned
        elif kind == "exit":
            if self.effect["code"] is None:
                os.kill(os.getpid(), _SIGKILL)
            os._exit(self.effect["code"] or 0)
        else:
            try:
                for pause in self._pauses():
                    time.sleep(pause)
            finally:
                self._counter.resume()

    async def wait(self) -> None:
        try:
            sleep = _async_sleep()
            if sleep is None:
                self._reports.error(self._id, "a Delay or Hold in a coroutine needs asyncio or Trio to be running.")
                return
            for pause in self._pauses():
                await sleep(pause)
        finally:
            self._counter.resume()

    def value(self) -> Any:
        """A copy, since the app may change it."""
        return marshal.loads(marshal.dumps(self.effect["value"]))

    def items(self) -> list[Any]:
        items = self.value()
        if items is not None and not isinstance(items, list):
            self._reports.error(self._id, "it is a generator, so Return takes a list of the items to yield.")
            return []
        return items or []

    def _pauses(self) -> Iterator[float]:
        if self.effect["kind"] == "delay":
            yield self.effect["seconds"]
        while self.effect["kind"] == "hold" and self._counter.is_held():
            yield _POLL

    def _exception(self) -> BaseException | None:
        try:
            return exceptions.build(self.effect, next(stack.frames()).f_globals)
        except exceptions.Unusable as problem:
            self._reports.error(self._id, str(problem))
            return None

    def _has_caller(self, name: str) -> bool:
        if stack.has_caller(name):
            return True
        if self._reports.is_news("caller", self._id):
            names = ", ".join(list(dict.fromkeys(frame.f_code.co_name for frame in stack.callers()))[:8]) or "nothing"
            self._reports.add("hint", id=self._id, message=f"caller={name!r} excluded a call made under {names}.")
        return False

    def _holds(self, when: Callable[[], object]) -> bool:
        if getattr(_thread_state, "asking", False):  # the expression itself called the target
            return False
        _thread_state.asking = True
        try:
            answer = bool(when())
        except Exception as error:
            self._reports.error(self._id, f"when={self._when!r} failed with {exceptions.describe(error)}")
            return False
        finally:
            _thread_state.asking = False
        if not answer and self._reports.is_news("when", self._id):
            self._reports.add("hint", id=self._id, message=f"when={self._when!r} excluded at least one call.")
        return answer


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
            self._fault.act()

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, failure: object, *_: object) -> None:
        if failure is None and self._fault.fires(self._when, self._arguments):
            await self._fault.wait()


class LiveTap:
    def __init__(self, tap: dict[str, Any], reports: Reports) -> None:
        self._id: str = tap["id"]
        self._values: str = tap["values"]
        self._reports = reports

    def saw(self, value: object) -> None:
        """A call that raised gives the tap itself."""
        if value is not self:
            try:
                append_line(self._values, {"value": value})
            except Exception as error:
                self._reports.error(self._id, f"a result could not be recorded: {type(error).__name__}")


def _async_sleep() -> Callable[[float], Awaitable[None]] | None:
    for library, module in (("asyncio", "asyncio"), ("trio", "trio.lowlevel")):
        try:
            if sys.modules[module].current_task():
                sleep: Callable[[float], Awaitable[None]] = sys.modules[library].sleep
                return sleep
        except (KeyError, RuntimeError):
            continue
    return None

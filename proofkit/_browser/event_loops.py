"""Letting a scenario run asyncio on the thread that runs sync Playwright.

Playwright leaves its own loop marked as the thread's running one between calls, and `asyncio.run` then refuses to
start. So each call into Playwright gets that mark for just as long as it lasts.
"""

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from operator import attrgetter
from typing import Any

from greenlet import greenlet
from playwright._impl._sync_base import EventContextManager, EventInfo, SyncBase
from playwright.sync_api._context_manager import PlaywrightContextManager

from proofkit._processes.futures import fulfil
from proofkit._scenario.marks import marked

_LoopOf = Callable[[Any], asyncio.AbstractEventLoop | None]


def confine_playwrights_loop() -> None:
    _wrap_class(SyncBase, attrgetter("_loop"))
    _wrap_class(EventInfo, attrgetter("_sync_base._loop"))
    _wrap_class(EventContextManager, attrgetter("_event._sync_base._loop"))
    _wrap_class(PlaywrightContextManager, lambda manager: getattr(manager, "_loop", None))


def _wrap_class(kind: type[object], loop_of: _LoopOf) -> None:
    for name, member in list(vars(kind).items()):
        if name.startswith("_") and name not in ("__enter__", "__exit__"):
            continue
        if inspect.isfunction(member):
            setattr(kind, name, _wrapped(member, loop_of))
        elif isinstance(member, property) and member.fget:
            setattr(kind, name, member.getter(_wrapped(member.fget, loop_of)))
    for subclass in kind.__subclasses__():
        _wrap_class(subclass, loop_of)


def _on_its_thread(loop: asyncio.AbstractEventLoop, call: Callable[[], Any]) -> Any:
    """For an action of `run.together`. Like a listener it gets its own greenlet, so it holds up no other."""
    end: Future[Any] = Future()
    loop.call_soon_threadsafe(lambda: greenlet(fulfil).switch(end, call))
    return end.result()


def _wrapped(method: Callable[..., Any], loop_of: _LoopOf) -> Callable[..., Any]:
    @functools.wraps(method)
    @marked("delegates")
    def in_playwrights_loop(self: object, /, *arguments: object, **options: object) -> Any:
        loop, outer = loop_of(self), asyncio._get_running_loop()
        if loop and loop.is_running() and loop._thread_id != threading.get_ident():  # type: ignore[attr-defined]
            return _on_its_thread(loop, functools.partial(method, self, *arguments, **options))
        if loop and outer is loop:  # in one of the scenario's listeners or routes
            return method(self, *arguments, **options)
        # From Python 3.14 a thread has one current task, whichever loop that belongs to.
        task = asyncio.current_task() if outer else None
        if task:
            asyncio._leave_task(task.get_loop(), task)
        asyncio._set_running_loop(loop if loop and loop.is_running() else None)
        try:
            return method(self, *arguments, **options)
        finally:
            asyncio._set_running_loop(outer)
            if task:
                asyncio._enter_task(task.get_loop(), task)

    return in_playwrights_loop

"""Asking each page what a user would make of it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from attrs import evolve

from proofkit._browser.devtools import DevToolsError
from proofkit._browser.requests import Requests
from proofkit._browser.tab import Tab
from proofkit._evidence.events import PageState
from proofkit._processes.loop import Loop

_RECOVERY = 5  # seconds; an EventSource connects again after three
_TIMING_OUT = 12  # for a page that waits for a silent server, since ten is a common timeout
_ANSWERING = 5
_MOST_WRITES = 200


def of(tabs: Sequence[Tab], requests: Requests, loop: Loop, pause: Callable[[float], None] | None) -> list[PageState]:
    """With `pause`, a page that is blank or busy is waited for. One that does not answer is left out."""
    began = time.monotonic()
    while True:
        if pause:
            pause(0.2)
        states = [state for number, tab in enumerate(tabs) if (state := _state(number, tab, loop))]
        is_over = time.monotonic() - began > (_TIMING_OUT if requests.is_kept_waiting else _RECOVERY)
        if not pause or is_over or not any(state.is_blank or state.spinners for state in states):
            failed, made = tuple(requests.failed_writes[:_MOST_WRITES]), tuple(requests.writes[:_MOST_WRITES])
            return [evolve(state, failed_writes=failed, writes=made) for state in states]


def _state(number: int, tab: Tab, loop: Loop) -> PageState | None:
    async def asked() -> PageState:
        said = await tab.unless_leaving(tab.call(tab.main, "state"))
        members: dict[str, Any] = {name: tuple(each) if isinstance(each, list) else each for name, each in said.items()}
        return PageState(page=number, **members)

    with suppress(DevToolsError, TimeoutError):
        return loop.call(asked(), _ANSWERING)
    return None

"""Letting the monitor of system calls see which line a call comes from."""

from __future__ import annotations

import faulthandler
import os
import sys

from .system import Original

_STACK_DESCRIPTOR, _STACK_SIGNAL, _ANNOUNCING = 900, 62, 0x7F0F0F0F
_STARTS = frozenset({"subprocess.Popen", "os.posix_spawn", "os.system", "os.spawn"})


def serve(launch: str) -> None:
    """The signal prints a thread's stack even while it waits inside a library that is written in C."""
    try:
        descriptor = Original.open(f"{launch}/python-stack", Original.appending, 0o600)
        os.dup2(descriptor, _STACK_DESCRIPTOR, inheritable=False)
        Original.close(descriptor)
    except OSError:  # too few descriptors are allowed, so its calls go without their lines
        return
    faulthandler.register(_STACK_SIGNAL, _STACK_DESCRIPTOR, all_threads=False)
    sys.addaudithook(_announce_child)


def _announce_child(event: str, arguments: object) -> None:
    """Signals are blocked while a child is made, so the stack is offered just before."""
    if event in _STARTS:
        try:
            Original.write(_ANNOUNCING, b'["child", null]')
        except OSError:  # nobody listens
            return

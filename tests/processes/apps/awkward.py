"""Starts children that are hard to stop. Each notes its pid in the folder given; then a file named "all" appears.

Those that run give up after ten minutes, in case a test is killed before it can clear up.
"""

import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])


def note(kind):
    (FOLDER / f"{kind}.new").write_text(str(os.getpid()))
    (FOLDER / f"{kind}.new").rename(FOLDER / f"{kind}.pid")


def stay(kind):
    note(kind)
    time.sleep(600)


def leave_parent():
    if os.fork():
        os._exit(0)


def plain():
    stay("plain")


def own_group():
    os.setpgid(0, 0)
    stay("own_group")


def own_session():
    os.setsid()
    stay("own_session")


def orphan():
    leave_parent()
    stay("orphan")


def daemon():
    os.setsid()
    leave_parent()
    os.closerange(0, 256)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    note("daemon")
    os.execve("/bin/sleep", ["sleep", "600"], {})


def deaf():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stay("deaf")


def suspended():
    os.setsid()
    note("suspended")
    os.kill(os.getpid(), signal.SIGSTOP)


def heir():
    """Answers SIGTERM by leaving a successor."""

    def hand_over(*_):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        leave_parent()
        note("successor")

    signal.signal(signal.SIGTERM, hand_over)
    stay("heir")


def headless():
    """Looks like a zombie, since only its main thread has ended."""
    threading.Thread(target=stay, args=["headless"]).start()
    ctypes.CDLL(None).pthread_exit(None)


KINDS = [plain, own_group, own_session, orphan, daemon, deaf, suspended, heir, headless]
FOLDER.mkdir(parents=True, exist_ok=True)
for kind in KINDS:
    if not os.fork():
        try:
            kind()
        finally:
            os._exit(0)
note("parent")
while not all((FOLDER / f"{kind.__name__}.pid").exists() for kind in KINDS):
    time.sleep(0.01)
(FOLDER / "all").touch()
time.sleep(600)

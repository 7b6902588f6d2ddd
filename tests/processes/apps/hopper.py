"""Keeps moving to a new pid, for a minute, with its standard output locked. Arguments: the pause, then its habits."""

import fcntl
import os
import signal
import sys
import time

pause, *habits = sys.argv[1:]
signal.signal(signal.SIGTERM, signal.SIG_IGN)
fcntl.flock(1, fcntl.LOCK_EX)
end = time.monotonic() + 60
while not os.fork():
    if time.monotonic() > end:
        sys.exit("never caught")
    if "setsid" in habits:
        os.setsid()
    time.sleep(float(pause))
if "linger" in habits:  # so its child has forked again before it becomes an orphan
    time.sleep(0.01)
os._exit(0)

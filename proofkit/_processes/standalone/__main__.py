"""Starts a program of this package in an interpreter that may not have looked at site-packages."""

import importlib
import os
import signal
import sys

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # the thread that started us may have blocked some
    sys.path.append(os.path.normpath(f"{__file__}/../../../.."))
    importlib.import_module(f"proofkit._processes.standalone.{sys.argv[1]}").main()

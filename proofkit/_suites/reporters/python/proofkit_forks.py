"""Forking a test process that has done its imports, once for each order. ../README.md has the protocol."""

import atexit
import contextlib
import gc
import json
import os
import random
import sys
import warnings


def serve(folder, status):
    """Returns in each fork; or in this process, if it is told to run the tests itself. `status()` is a fork's."""
    with open(f"{folder}/orders", "rb", buffering=0) as orders, open(f"{folder}/news", "wb", buffering=0) as news:
        for stream in (sys.__stdout__, sys.__stderr__):
            stream.flush()
        # Libraries such as OpenBLAS end their threads at a fork, so only the threads that outlast one are in the way.
        os.waitpid(_fork() or os._exit(0), 0)
        gc.collect()
        news.write(b'{"ready": %d}\n' % os.getpid())
        while (order := json.loads(orders.readline()))["fork"]:
            gc.freeze()  # a collection in a fork would copy every page that holds one of these objects
            if not (pid := _fork()):
                atexit.register(_exit, status, os.getpid())
                break
            news.write(b'{"exited": %d}\n' % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    for descriptor in order["empty"]:
        os.ftruncate(descriptor, os.lseek(descriptor, 0, os.SEEK_SET))


def _fork():
    """With the seed that the imports may have set, which Python would replace."""
    with contextlib.ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")  # about threads
        return os.fork()


def _exit(status, pid):
    """To free every module would take longer than most tests. Python has waited for the threads by now."""
    if os.getpid() != pid:  # a test's own fork
        return
    atexit.unregister(_exit)
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(status())

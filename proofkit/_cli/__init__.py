"""The command line: parse, call, print."""

import gc
import signal
import sys


def main() -> None:
    # Until a command has loaded there is nothing to clean up, so Ctrl-C may simply end the process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.disable()  # until a command has loaded: imports make next to no garbage
    if sys.argv[1:2] in (["run"], ["prove"]) and sys.platform != "win32":
        from proofkit._cell.workers import start_early

        start_early()
    from proofkit._cli.commands import exit_code

    sys.exit(exit_code())

"""The command line: parse, call, print."""

import signal
import sys


def main() -> None:
    # Until a command has loaded there is nothing to clean up, so Ctrl-C may simply end the process.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from proofkit._cli.commands import exit_code

    sys.exit(exit_code())

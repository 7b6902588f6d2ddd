"""The cleaner: it waits for a run to die, and takes back its scratch. A run that ends in good order dismisses it.

Its arguments are the run's pid and the path of its claim. Its standard input is a pipe that the run holds open, and it
inherits the run's lock on the claim.
"""

import os
import select
import signal
import sys


def main() -> None:
    owner, note = int(sys.argv[2]), sys.argv[3]
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # not SIG_IGN, which deferred commands would inherit
    with open(note, "rb") as file:
        claim = file.read()
    while os.getppid() == owner and not select.select([sys.stdin], [], [], 0.2)[0]:
        pass

    # Nearly every cleaner is dismissed before this point, and is spared the imports.
    from pathlib import Path

    from proofkit._processes.standalone.reclaim import Claim, reclaim

    reclaim(Path(note), Claim.decode(claim))

"""Stands where `proofkit run` does: it owns a scratch folder, and runs awkward.py with a deferred command.

Its arguments are a folder for notes, the deferred command's script, and options.
"""

import os
import sys
import time
from pathlib import Path

from proofkit._processes.scratch import owned_scratch
from proofkit._processes.standalone import deferred
from proofkit._processes.supervised import Supervised

folder, script, options = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
with owned_scratch(keep="keep" in options) as scratch:
    (folder / "scratch").symlink_to(scratch)
    (scratch / "file").write_text("kept")
    deferred.add(scratch / "deferred.jsonl", ["sh", "-c", script, str(scratch / "file"), str(folder)], folder, "call")
    argv = [sys.executable, "-IS", Path(__file__).with_name("awkward.py"), folder]
    Supervised.start(argv, env={}, cwd=folder, stdout=scratch / "app.log", deferred=scratch / "deferred.jsonl")
    if "fork" in options and not os.fork():  # it holds every pipe of its parent's open
        sys.stdin.read()
        os._exit(0)
    (folder / "started").touch()
    if "fork" in options:
        time.sleep(600)
    sys.stdin.read()

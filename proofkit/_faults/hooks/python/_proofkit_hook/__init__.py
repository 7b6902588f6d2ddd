"""proofkit inside a Python app. ../../README.md is its protocol.

It imports little beyond the interpreter's built-in modules: `json` or `ast` would slow every start, and the app may
have files of those names.
"""

from __future__ import annotations

import marshal
import os
import sys

from .reports import Reports
from .watch import Watcher


def install() -> None:
    launch = os.environ.get("PROOFKIT_LAUNCH")
    if not launch:
        return
    try:
        with open(os.path.join(launch, "python.marshal"), "rb") as file:
            config = marshal.loads(file.read())
    except OSError:  # the cell is over
        return
    config["launch"] = launch
    reports = Reports(config["reports"])
    try:
        watcher = Watcher(config, reports)
        if config["faults"] or config["taps"]:
            from .loading import intercept

            watcher.on_run = intercept(config, watcher, reports)
        sys.addaudithook(watcher.listener())
        if config["monitored"]:
            from .origins import serve

            serve(launch)
        if config["ordered"]:
            from .points import Patcher

            sys.meta_path.insert(0, Patcher(config["checkout"]))
    except Exception as error:
        reports.error(None, f"proofkit's Python hook failed to start: {error!r}")
    else:
        reports.add("hooked", version=sys.version.split()[0])

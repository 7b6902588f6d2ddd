"""A pytest plugin. It runs in the app's own Python."""

import json
import os
import re
from pathlib import Path

import pytest

_FILE = os.environ.get("PROOFKIT_TESTS")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    """A defect is counted, so the tests must come in one order, and all of them."""
    if getattr(config.option, "numprocesses", None):
        config.option.numprocesses = 1
    config.option.maxfail = 0
    if getattr(config.option, "randomly_seed", None) == "default":
        config.option.randomly_seed = 0


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(_WhereTestsRun())
    elif os.environ.pop("PROOFKIT_TESTS", None):  # a test may start a pytest of its own
        config.pluginmanager.register(_WhereTestsRun())
        config.pluginmanager.register(_Reporter(config.rootpath))


def _parts(nodeid):
    return re.split(r"::(?![^\[]*\]$)", nodeid)


class _WhereTestsRun:
    def pytest_collection_modifyitems(self, items):
        if listed := os.environ.get("PROOFKIT_ONLY_TESTS"):
            with open(listed) as file:
                only = set(json.load(file))
            named = ((item, [os.path.relpath(item.path), *_parts(item.nodeid)[1:]]) for item in items)
            items[:] = [item for item, parts in named if " > ".join(parts) in only]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item):
        folder = (getattr(item, "funcargs", None) or {}).get("output_path")  # pytest-playwright's, for this test
        if isinstance(folder, str):
            item.user_properties.append(("proofkit_pictures", folder))


class _Reporter:
    def __init__(self, root):
        self._root, self._running = root, {}

    def pytest_collectreport(self, report):
        if report.failed:
            self._write({**self._identity(report), "names": [], "result": "failed", "failure": report.longreprtext})

    def pytest_runtest_logreport(self, report):
        record = self._running.setdefault(report.nodeid, {**self._identity(report), "result": "passed"})
        if hasattr(report, "start"):  # since pytest 7.3
            record.update(began=record.get("began", report.start), ended=report.stop)
        # An attempt that is followed by another has the outcome "rerun".
        if report.outcome in ("failed", "rerun") and record["result"] != "failed":
            record.update(result="failed", failure=report.longreprtext, inSetup=report.when != "call")
        elif report.skipped and record["result"] == "passed":
            record["result"] = "skipped"
        if report.when not in ("setup", "call") or report.outcome == "rerun":
            folder = dict(report.user_properties).get("proofkit_pictures")
            pictures = sorted(map(str, Path(folder).glob("*"))) if folder else []
            self._write({**self._running.pop(report.nodeid), "attachments": pictures})

    def pytest_keyboard_interrupt(self):
        self._write({"interrupted": True})

    def _identity(self, report):
        file, *names = _parts(report.nodeid)
        return {"file": str(self._root / file), "names": names}

    def _write(self, record):
        with open(_FILE, "a") as file:
            file.write(f"\n{json.dumps(record)}")

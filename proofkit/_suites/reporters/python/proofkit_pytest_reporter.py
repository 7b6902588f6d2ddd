"""A pytest plugin."""

import contextlib
import gc
import io
import json
import os
import random
import re
from pathlib import Path

import pytest
from _pytest import capture
from proofkit_reporter import Reporter

# A defect is counted, so all the tests must run, in one order. Coverage says nothing about a selection of them.
_OPTIONS = {
    "maxfail": 0,
    "continue_on_collection_errors": True,
    "failedfirst": False,
    "newfirst": False,
    "lf": False,
    "stepwise": False,
    "randomly_reorganize": False,
    "random_order_enabled": False,
    "random_order_bucket": "none",
    "cov_fail_under": 0,
}
_fstat = os.fstat  # a test may fake it


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config):
    if "PROOFKIT_TESTS" in os.environ:  # pytest-cov starts to measure in this hook
        vars(early_config.known_args_namespace).update(no_cov=True, cov_fail_under=0)
        capture.EncodedFile.truncate = _truncate
    yield


def _truncate(file, size=None):
    """pytest empties its capture files six times a test. They mostly are empty, and each call passes the monitor."""
    file.flush()
    is_empty = file.buffer.__class__ is io.FileIO and not _fstat(file.fileno()).st_size
    return 0 if is_empty and not (size or file.tell()) else io.TextIOWrapper.truncate(file, size)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config):
    if "PROOFKIT_TESTS" not in os.environ:
        return
    vars(config.option).update({name: value for name, value in _OPTIONS.items() if name in config.option})
    if getattr(config.option, "numprocesses", None):
        may_fork = json.loads(Path(os.environ["PROOFKIT_TESTS"]).read_bytes())["forks"]
        config.option.numprocesses = 0 if may_fork else 1  # a worker has threads, and so cannot be forked
    if getattr(config.option, "randomly_seed", None) == "default":
        config.option.randomly_seed = 0


def pytest_configure(config):
    has_workers = getattr(config.option, "tx", None) and config.option.dist != "no"
    if "PROOFKIT_TESTS" in os.environ and (hasattr(config, "workerinput") or not has_workers):
        config.pluginmanager.register(_Plugin())


@contextlib.contextmanager
def _same_random_numbers():
    state = random.getstate()
    random.seed(0)
    yield
    random.setstate(state)


class _Plugin:
    def __init__(self):
        self._reporter, self._names, self._attempt = Reporter(), {}, None

    def pytest_sessionstart(self, session):
        for name in ("lfplugin", "nfplugin"):  # they would write a cache that no cell keeps
            if session.config.pluginmanager.has_plugin(name):
                session.config.pluginmanager.unregister(name=name)

    def pytest_ignore_collect(self, collection_path):
        if self._reporter.wants_all() or collection_path.name == "__init__.py":
            return None
        file = self._reporter.file(collection_path)
        if collection_path.suffix == ".py":
            return None if self._reporter.wants(file, file) else True
        return True if collection_path.is_dir() and not self._reporter.wants_below(file) else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector):
        file = self._reporter.file(collector.path)
        is_unseeded = isinstance(collector, pytest.Module) and "seed(" not in self._reporter.source(file)
        with _same_random_numbers() if is_unseeded else contextlib.nullcontext():  # for random parameters
            report = (yield).get_result()
        if report.failed:
            self._reporter.start(file, file, result="failed", failure=report.longreprtext)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        for item in items:
            file = self._reporter.file(item.path)
            titles = re.split(r"::(?![^\[]*\]$)", item.nodeid)[1:] or [item.name]
            self._names[item] = file, self._reporter.name(file, titles)
        with _same_random_numbers():  # for whatever else shuffles
            yield
        self._reporter.fork()
        items[:] = [item for item in items if self._reporter.wants(*self._name(item))]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item):
        self._attempt = self._reporter.start(*self._name(item))
        yield

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item):
        if hasattr(case := getattr(item, "instance", None), "_callTestMethod"):
            self._attempt.time_the_method_of(case)
            yield
        else:
            self._attempt.mark("began")
            yield
            self._attempt.mark("ended")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item, call):
        report = (yield).get_result()
        if report.failed:
            error = call.excinfo and call.excinfo.value
            is_timeout = isinstance(error, pytest.fail.Exception) and str(error).startswith("Timeout ")
            self._attempt.fail(
                report.longreprtext,
                call.excinfo and call.excinfo.tb,
                in_setup=report.when != "call",
                assertion=error is None or isinstance(error, (AssertionError, pytest.fail.Exception)),
                stopped="hung" if is_timeout else None,
            )
        elif report.skipped:
            self._attempt.skip()
        if report.when == "teardown":
            folder = (getattr(item, "funcargs", None) or {}).get("output_path")  # pytest-playwright's, for this test
            self._attempt.finish(attachments=sorted(map(str, Path(folder).glob("*"))) if type(folder) is str else [])

    def pytest_sessionfinish(self):
        if self._reporter.is_swept:
            gc.freeze()  # or pytest and Python would go through every object several times as they end

    def pytest_keyboard_interrupt(self):
        self._reporter.write({"interrupted": True})

    def _name(self, item):
        if item not in self._names:  # a plugin made it after collection
            file = self._reporter.file(item.path)
            self._names[item] = file, self._reporter.name(file, [item.name])
        return self._names[item]

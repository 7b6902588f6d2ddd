"""Reports for unittest, and for the runners that build on it, such as Django's."""

import os
import re
import sys
import traceback

from proofkit_reporter import Reporter

_OF_A_FIXTURE = re.compile(r"(\w+) \(([\w.]+)\)")  # setUpClass (shop.tests.Prices)


def install(unittest):
    run = unittest.TestSuite.run

    def reported(suite, result, *more, **named):
        if "PROOFKIT_TESTS" not in os.environ:
            return run(suite, result, *more, **named)
        listener = _Listener(unittest, result)
        listener.choose_from(suite)
        listener.reporter.fork()
        listener.choose_from(suite)
        try:
            return run(suite, result, *more, **named)
        finally:
            os.environ["PROOFKIT_TESTS"] = os.environ["PROOFKIT_TESTS_TAKEN"]  # a script may run another suite

    unittest.TestSuite.run = reported
    _keep_django_in_order()


def _keep_django_in_order():
    """Its options are read after this, since the command that declares them imports unittest."""
    if sys.argv[1:2] == ["test"]:
        words = re.sub(r"\0--(parallel|shuffle)([=\0](\d+|auto))?(?=\0|$)", "", "\0".join(sys.argv))
        sys.argv[:] = words.split("\0")


class _Listener:
    """Hears what the runner's own result object is told."""

    def __init__(self, unittest, result):
        self._unittest, self.reporter, self._names, self._attempt = unittest, Reporter(), {}, None
        result.failfast = False
        for event in filter(lambda name: name.startswith(("start", "stop", "add")), vars(_Listener)):
            if hasattr(result, event):
                setattr(result, event, _in_turn(getattr(self, event), getattr(result, event)))

    def choose_from(self, suite):
        kept = []
        for test in suite:
            if isinstance(test, self._unittest.BaseTestSuite):
                self.choose_from(test)
            elif not self.reporter.wants(
                *self._names.get(id(test)) or self._names.setdefault(id(test), self._name(test))
            ):
                continue
            kept.append(test)
        suite._tests = kept

    def startTest(self, test):
        self._attempt = self.reporter.start(*(self._names.get(id(test)) or self._name(test)))
        if hasattr(test, "_callTestMethod"):
            self._attempt.time_the_method_of(test)

    def stopTest(self, test):
        if self._attempt:
            self._attempt.finish()
        self._attempt = None

    def addFailure(self, test, error):
        attempt = self._attempt or self.reporter.start(*self._name(test), result="failed")
        attempt.fail(
            "".join(traceback.format_exception_only(*error[:2])),
            error[2],
            in_setup=not self._attempt,
            assertion=isinstance(error[1], AssertionError),
        )

    addError = addFailure

    def addSubTest(self, test, subtest, error):
        if error:
            self.addFailure(test, error)

    def addUnexpectedSuccess(self, test):
        self._attempt.fail("It was expected to fail.", assertion=True)

    def addSkip(self, test, reason):
        if self._attempt:
            self._attempt.skip()
        else:
            self.reporter.start(*self._name(test), result="skipped")

    addExpectedFailure = addSkip

    def _name(self, test):
        kind = type(test)
        if kind.__name__ == "_FailedTest":
            file = self._file(test._testMethodName)
            return file, file
        if fixture := _OF_A_FIXTURE.fullmatch(test.id()):
            module, _, last = (fixture[2], "", "") if "Module" in fixture[1] else fixture[2].rpartition(".")
            titles = [*filter(None, [last]), fixture[1]]
        else:
            module, title = kind.__module__, test.id()
            titles = title.removeprefix(f"{module}.").split(".", 1)
        file = self._file(module)
        return file, self.reporter.name(file, titles)

    def _file(self, module):
        """One that failed to load is not in sys.modules."""
        unloaded = (os.path.join(folder, *module.split(".")) + ".py" for folder in sys.path)
        path = getattr(sys.modules.get(module), "__file__", None) or next(filter(os.path.isfile, unloaded), None)
        return self.reporter.file(path) if path else module


def _in_turn(ours, theirs):
    def both(*arguments, **named):
        ours(*arguments, **named)
        return theirs(*arguments, **named)

    return both

"""Python imports this at start. It waits for `unittest` to be imported, which has no other way to take a reporter."""

import os
import sys


class _UnittestFinder:
    def find_spec(self, name, path=None, target=None):
        if name != "unittest":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_report(module):
                execute(module)
                __import__("proofkit_unittest_reporter").install(module)

            spec.loader.exec_module = execute_and_report
        return spec


def _run_the_one_that_this_hides():
    path, this = sys.path[:], sys.modules.pop(__name__)
    ours = [(index, entry) for index, entry in enumerate(path) if entry == os.path.dirname(__file__)]
    for index, _ in reversed(ours):
        del sys.path[index]
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
        for index, entry in ours:
            sys.path.insert(index, entry)


if "PROOFKIT_TESTS" in os.environ and "unittest" in sys.modules:
    __import__("proofkit_unittest_reporter").install(sys.modules["unittest"])
elif "PROOFKIT_TESTS" in os.environ:
    sys.meta_path.insert(0, _UnittestFinder())
_run_the_one_that_this_hides()

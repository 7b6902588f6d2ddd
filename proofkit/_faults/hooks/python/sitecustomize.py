"""Python imports this at start, since its folder leads PYTHONPATH. Any Python must be able to parse it."""

import os
import sys


def _run_the_one_that_this_hides():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    ours = [(index, entry) for index, entry in enumerate(sys.path) if os.path.abspath(entry) == here]
    for index, _ in reversed(ours):
        del sys.path[index]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)
        for index, entry in ours:
            sys.path.insert(index, entry)


if sys.version_info >= (3, 9):  # noqa: UP036
    __import__("_proofkit_hook").install()
_run_the_one_that_this_hides()

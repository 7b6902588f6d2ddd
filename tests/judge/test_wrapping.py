"""The diff is the last evidence that a call which nobody sees is still base's."""

import difflib

import pytest

from proofkit._evidence.code import Code, FileDiff, Hunk
from proofkit._evidence.events import Call, Frame
from proofkit._judge.wrapping import only_wraps

PYTHON, NODE = "def work():\n    ping()", "async function work() {\n  await ping();\n}"


def call(function="work"):
    return Call(number=1, fired=True, at=0, phase="scenario", frames=(Frame(function, "app", 2),))


def code(base, head, **more):
    lines = list(difflib.unified_diff(base.split("\n"), head.split("\n")))[3:]
    return Code(files=(FileDiff(base="app", head="app", hunks=(Hunk(base=1, head=1, lines=tuple(lines)),), **more),))


@pytest.mark.parametrize(
    ("base", "body", "expected"),
    [
        (PYTHON, "    try:\n        ping()\n    except OSError:\n\n        log.warning(why())", True),
        (PYTHON, "    with contextlib.suppress(OSError):\n        ping()", True),
        (PYTHON, "    try:\n        ping()\n    except OSError:\n        pass\n    send()", False),
        (PYTHON, "    with suppress(OSError):\n        ping()\n        send()", False),
        (NODE, "  try {\n    await ping();\n  } catch (error) {\n    report(error);\n  }\n}", True),
        (NODE, "  await ping().catch((error) => report(error));\n}", True),
        (NODE, "  await ping().catch(() => {});\n  await send();\n}", False),
    ],
)
def test_only_a_handler_may_add_calls(base, body, expected):
    assert only_wraps(code(base, f"{base.splitlines()[0]}\n{body}"), call(), call()) is expected


def test_another_caller_or_a_diff_that_is_not_all_there_shows_nothing():
    head = "def work():\n    try: ping()\n    except OSError: pass"
    assert only_wraps(code(PYTHON, head), call(), call())
    assert not only_wraps(code(PYTHON, head), call(), call("warm_up"))
    assert not only_wraps(code(PYTHON, head, omitted="too long"), call(), call())
    assert not only_wraps(None, call(), call())

"""Every shape of function takes every kind of patch, and is otherwise the function that it was."""

import json
from pathlib import Path

import pytest

from proofkit._evidence.events import Tally
from proofkit._scenario.fault import Fault, Tap
from proofkit.effects import Delay, Raise, Return
from tests.faults.cell import DEFECT
from tests.faults.shapes import CALLS

SHAPES = Path(__file__).with_name("shapes.py").read_bytes()
GENERATORS = ("generator", "managed", "async_generator")
TWICE = """
    import json
    from attempts import attempt
    from shapes import CALLS
    print(json.dumps({name: [attempt(call), attempt(call)] for name, call in CALLS.items()}))
"""


@pytest.fixture
def app(python_app):
    python_app.write({"shapes.py": SHAPES, "app.py": TWICE})
    return python_app


@pytest.mark.parametrize("at", ["entry", "exit"])
def test_every_shape_fails_once_and_then_works(app, at):
    app.aim(*(Fault(f"shapes:{name}", at=at) for name in CALLS))
    assert app.run() == {name: [DEFECT, "ok"] for name in CALLS}
    assert {(tally.calls, tally.armings, tally.hook_missing) for tally in app.events(Tally)} == {(2, (1,), None)}


@pytest.mark.parametrize("at", ["entry", "exit"])
def test_every_shape_goes_on_after_a_delay(app, at):
    injector = app.aim(*(Fault(f"shapes:{name}", Delay(0), at=at) for name in CALLS))
    assert app.run() == {name: ["ok", "ok"] for name in CALLS}
    assert (injector.totals(), injector.pending()) == ((1,) * len(CALLS), ())


def test_every_shape_can_return_something_else(app):
    app.aim(*(Fault(f"shapes:{name}", Return(["other"] if name in GENERATORS else "other")) for name in CALLS))
    firsts = {name: first for name, (first, _) in app.run().items()}
    assert firsts == dict.fromkeys(CALLS, "other") | {"Thing.value.setter": "ok"}


def test_a_control_counts_and_changes_nothing(app):
    effects = [(Raise(), "entry"), (Return(None), "exit"), (Delay(600), "exit")]
    faults = [Fault(f"shapes:{name}", effect, at=at, when="True") for name in CALLS for effect, at in effects]
    app.aim(*faults, *(Tap(f"shapes:{name}") for name in CALLS if name not in GENERATORS), defects=0)
    assert app.run() == {name: ["ok", "ok"] for name in CALLS}
    assert all(tally.calls and tally.armings == (0,) for tally in app.events(Tally))
    assert not app.breakages


def test_a_function_keeps_its_kind_signature_docstring_and_lines(app):
    describe = """
        import inspect, json, traceback, shapes
        def facts(f):
            kind = [inspect.isgeneratorfunction(f), inspect.iscoroutinefunction(f), inspect.isasyncgenfunction(f)]
            return [kind, str(inspect.signature(f)), f.__doc__, f.__qualname__, inspect.getsourcelines(f)]
        try:
            shapes.Thing.method(None)
        except Exception as error:
            line = traceback.extract_tb(error.__traceback__)[-1].lineno
        print(json.dumps([line, [facts(f) for f in vars(shapes).values() if inspect.isfunction(f)]]))
    """
    app.write({"app.py": describe})
    expected = json.loads(app.plain().stdout)
    faults = [Fault(f"shapes:{name}", Return(None), at=at) for name in CALLS for at in ("entry", "exit")]
    app.aim(*faults, Tap("shapes:Thing.method"), Tap("shapes:bound"), defects=0)
    assert app.run() == expected
    assert app.tally.hint == "The app loaded shapes, but did not call routed."


def test_a_retry_decorator_meets_the_defect_on_each_try(cell):
    app = """
        import tenacity
        from attempts import show

        @tenacity.retry(stop=tenacity.stop_after_attempt(3), reraise=True)
        def fetch():
            return "ok"

        def sync():
            return fetch()

        show(sync, sync)
    """
    cell.write({"app.py": app})
    cell.aim("app.py:fetch", defects=4)
    assert cell.run() == [DEFECT, "ok"]
    assert [(call.fired, call.caller) for call in cell.tally.log] == [
        (fired, "sync (app.py:9)") for fired in (True, True, True, True, False)
    ]


@pytest.mark.parametrize(
    "source",
    [
        "# coding: latin-1\ndef é():\n    return 'ok'\n".encode("latin-1"),
        "\ufeffdef é():\r\n\treturn 'ok'\r\n".encode(),
        "from __future__ import annotations\n\fdef é(x: Unknown = 1) -> Unknown: return 'ok'".encode(),
    ],
    ids=["latin-1", "bom, tabs and crlf", "future import"],
)
def test_source_is_read_as_python_reads_it(app, source):
    app.write({"odd.py": source, "app.py": "import attempts, odd; attempts.show(odd.é, odd.é)"})
    app.aim("odd:é")
    assert app.run() == [DEFECT, "ok"]

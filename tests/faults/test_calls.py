"""What the hook records of each call, by which the judge finds the same call on the other side."""

import pytest

from proofkit._evidence.cell import CallAim
from proofkit._evidence.events import Frame
from proofkit._lines import read_lines
from proofkit._scenario.fault import Fault
from tests.faults.cell import DEFECT, ask

APP = """
    import attempts, pathlib, threading, types

    class Request:
        __slots__ = ("url", "unset", "__dict__")

        def __init__(self):
            self.url, self.headers, self._private = "/a", {"id": 7, "deeper": ["lost"]}, "no"

    class Trap:
        def trip(self, *_):
            raise SystemExit("the app's code ran")

        __getattribute__ = __repr__ = __str__ = __iter__ = trip
        __class__ = __dict__ = property(trip)

    class Store:
        def save(self, first, *rest, retries=3, **options):
            if isinstance(first, list):
                first.clear()
            first = None

    def outer(*given, **named):
        Store().save(*given, **named)

    def in_thread():
        thread = threading.Thread(target=Store().save, args=[0])
        thread.start()
        thread.join()

    attempts.serve(globals())
"""


def described(cell):
    return list(read_lines(next(cell.scratch.rglob("calls.jsonl"))))


@pytest.mark.parametrize("at", ["entry", "exit"])
def test_a_call_is_described_by_the_apps_frames_and_its_arguments_as_passed(python_app, at):
    python_app.write({"app.py": APP})
    python_app.aim(Fault("app.py:Store.save", at=at), defects=0)
    process = python_app.start()
    ask(process, "outer(['x' * 600, True, 1.5], Request(), Trap(), b'raw', pathlib.Path('/p'), key=None, n=1)")
    ask(process, "outer(types.SimpleNamespace(a=1), *range(10_000))")
    ask(process, "in_thread()")
    mixed, long, threaded = described(python_app)
    assert mixed["values"] == [
        ["first.0", "x" * 500],
        ["rest.0.url", "/a"],
        ["rest.2", "raw"],
        ["rest.3", "/p"],
        ["retries", 3],
        ["options.n", 1],
    ]
    assert long["values"] == [["first.a", 1], *([f"rest.{n}", n] for n in range(15))]
    assert [frame[0] for frame in mixed["frames"]] == ["outer", "<lambda>", "attempt", "serve", "<module>"]
    assert (mixed["frames"][0], threaded["frames"]) == (["outer", "app.py", 23, False], [])


def test_calls_from_spared_frames_are_not_counted(python_app):
    python_app.write({"app.py": "import attempts\ndef work(): pass\nwork()\nattempts.show(work, work)"})
    aim = CallAim(
        name="call2", variant="", fault=0, target="app.py:work", uncounted=((Frame("<module>", "app.py", 3),),)
    )
    python_app.aim("app.py:work", aim=aim)
    assert (python_app.run(), python_app.tally.calls) == ([DEFECT, None], 2)

"""Which lines of a log are kept."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._evidence.excerpts import BETWEEN, EARLIER, opening
from proofkit._evidence.seal import tail


def python(file, prefix=""):
    return [f'{prefix}  File "{file}", line 7, in call', f"{prefix}    return work()", f"{prefix}           ^^^^^^"]


def nested(frame, library, own):
    return [*frame(library) * 30, *frame(own), *frame(library) * 30]


TRACES = {
    "python": ["Traceback:", *nested(python, "/v/site-packages/web.py", "shop.py"), "KeyError: boom"],
    "exception group": [
        "  + Exception Group Traceback:",
        *nested(lambda file: python(file, "  |"), "/usr/lib/python3.11/asyncio/tasks.py", "shop.py"),
        "  | KeyError: boom",
    ],
    "node": ["Error: boom", *nested(lambda file: [f"    at call ({file}:7:1)"], "/node_modules/a.js", "shop.js")],
    "go": ["panic: boom", "", *nested(lambda file: ["main.call()", f"\t{file}:7 +0x1d"], "/go/src/a.go", "shop.go")],
}
CHATTER = [f"GET /{number} 200" for number in range(100)]


@pytest.mark.parametrize("trace", TRACES.values(), ids=TRACES)
@pytest.mark.parametrize("after", [0, 100])
def test_a_deep_trace_keeps_the_apps_frame_and_the_error(trace, after):
    kept = tail("\n".join([*CHATTER, *trace, *CHATTER[:after]]))
    assert ("shop." in kept, "boom" in kept, kept.count("… 29 library frames left out …")) == (True, True, 2)
    assert (kept.startswith(EARLIER), BETWEEN in kept) == (True, bool(after))
    assert kept.count("\n") < 60


def test_a_trace_that_repeats_is_given_once_and_runaway_recursion_keeps_its_ends():
    recursion = [line for depth in range(900) for line in python(f"step{depth}.py")]
    kept = tail("\n".join(["Traceback:", *recursion, "RecursionError: boom"] * 2))
    assert [kept.count(part) for part in ("step0.py", "step899.py", "… 870 frames", "the same frames")] == [1] * 4
    assert kept.count("RecursionError") == 2


def test_the_lines_after_a_firing_do_not_end_between_a_trace_and_its_error():
    lines = [*CHATTER[:38], *TRACES["python"], *CHATTER]
    assert lines[: opening(lines, 40)][-4:] == ["KeyError: boom", *CHATTER[:3]]


@given(st.lists(st.tuples(st.sampled_from(["{}", "    at f (app.js:{}:1)", "  at node:fs:{}:1"]), st.integers(1, 90))))
def test_lines_keep_their_order_and_every_cut_is_marked(runs):
    shapes = [shape for shape, times in runs for _ in range(times)]
    lines = {shape.format(number): number for number, shape in enumerate(shapes)} or {"": 0}
    kept, last, marked = tail("\n".join(lines)).split("\n"), -1, False
    for line in kept:
        if line in lines:
            assert lines[line] > last + 1 if marked else lines[line] == last + 1
            last = lines[line]
        marked = line not in lines
    assert last == len(lines) - 1
    assert len(kept) <= 401

"""Work that a step only sets off, such as a child process's output, runs in that step or after it, by chance."""

import itertools

import pytest

from proofkit._evidence.events import WAIT, Call
from proofkit._judge.counterparts import Matcher


def calls(*steps, fired=False):
    return [
        Call(number=n, nth=n, fired=fired, at=n, phase="scenario", frames=("on_output (app.js:9)",), during=step)
        for n, step in enumerate(steps, 1)
    ]


def candidates(base_trial, base_control, head_trial, head_control):
    (firing,) = calls(base_trial, fired=True)
    matcher = Matcher([firing], calls(*base_control), calls(head_trial, fired=True), calls(*head_control))
    return [candidate.call.number for candidate in matcher.candidates(firing, any_values=False)]


def test_calls_that_end_up_after_their_step_still_line_up():
    controls = list(itertools.product(["click", WAIT, ""], repeat=2))
    for base, head in itertools.product(controls, repeat=2):
        assert candidates("click", base, "click", head) == [1], (base, head)
    assert candidates("click", ["click", WAIT], WAIT, ["click", "click"]) == [1]


@pytest.mark.parametrize(
    ("base_control", "head_trial", "head_control", "expected"),
    [
        pytest.param(["get /work"], "get /work", ["get /work"] * 2, [1, 2], id="a call is added"),
        pytest.param(["get /work", "get /next"], "get /work", ["get /work"] * 2, [1, 2], id="one comes a step sooner"),
        pytest.param(["get /work", WAIT], WAIT, [WAIT, "get /work"], [2], id="a poll comes first"),
    ],
)
def test_calls_that_really_differ_are_tried(base_control, head_trial, head_control, expected):
    assert candidates("get /work", base_control, head_trial, head_control) == expected

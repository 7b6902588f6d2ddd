"""Work that a step only sets off, such as a child process's output, runs in that step or a later one, by chance."""

import itertools

import pytest

from proofkit._evidence.events import WAIT, Call, Frame
from proofkit._judge.counterparts import Matcher


def calls(*steps, fired=False):
    """If `fired`, the defect fired on the last."""
    frames = (Frame("on_output", "app.js", 9),)
    return [
        Call(number=n, nth=n, fired=fired and n == len(steps), at=n, phase="scenario", frames=frames, action=step)
        for n, step in enumerate(steps, 1)
    ]


def candidates(base_trial, base_control, head_trial, head_control):
    base, head = calls(*base_trial, fired=True), calls(*head_trial, fired=True)
    matcher = Matcher(base, calls(*base_control), head, calls(*head_control))
    return [candidate.call.number for candidate in matcher.candidates(base[-1], any_values=False)]


def test_calls_that_end_up_after_their_step_still_line_up():
    controls = list(itertools.product(["click", WAIT, ""], repeat=2))
    for base, head in itertools.product(controls, repeat=2):
        assert candidates(["click"], base, ["click"], head) == [1], (base, head)
    assert candidates(["click"], ["click", WAIT], [WAIT], ["click", "click"]) == [1]


@pytest.mark.parametrize("turn", [1, 2])
def test_no_timing_of_the_same_calls_rules_out_the_real_counterpart(turn):
    steps = ["post /job", "", "get /status", WAIT]
    controls, trials = (list(itertools.product(steps, repeat=length)) for length in (2, turn))
    for logs in itertools.product(trials, controls, trials[:: len(steps) + 1], controls):
        assert turn in candidates(*logs), logs


@pytest.mark.parametrize("early_side", ["base", "head"])
def test_order_pairs_calls_whose_step_changes_from_run_to_run(early_side):
    late, early = ["get /status"] * 3, ["post /job", "get /status", "get /status"]
    base, head = (early, late) if early_side == "base" else (late, early)
    assert candidates(["get /status"], base, ["get /status"], head) == [1]


@pytest.mark.parametrize(
    ("base_control", "head_trial", "head_control", "expected"),
    [
        pytest.param(["get /work"], "get /work", ["get /work"] * 2, [1, 2], id="a call is added"),
        pytest.param(["get /work"], "get /work", ["get /work"] * 6, [1, 6], id="a loop of calls is added"),
        pytest.param(["get /work"], "get /", ["get /", "get /work"], [2], id="one is added to an earlier step"),
        pytest.param(["get /work"], WAIT, [WAIT, "get /work"], [2], id="a poll is added"),
        pytest.param(["get /work", "get /next"], "get /work", ["get /work"] * 2, [1, 2], id="one comes a step sooner"),
        pytest.param(["get /work", "get /next"], "get /", ["get /", "get /work"], [2, 1], id="both come a step sooner"),
        pytest.param(["get /work", WAIT], WAIT, [WAIT, "get /work"], [2, 1], id="a poll may have come first"),
    ],
)
def test_calls_that_may_differ_are_tried(base_control, head_trial, head_control, expected):
    assert candidates(["get /work"], base_control, [head_trial], head_control) == expected

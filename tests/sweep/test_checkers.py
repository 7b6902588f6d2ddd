"""The sweep's judge, on histories made by hand."""

from types import SimpleNamespace

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from proofkit._evidence import events
from proofkit._evidence.cell import Cell
from proofkit._evidence.events import Access, Aftermath, Call, Check, Frame, ServerEvent, Step, Tally
from proofkit._evidence.sweep import Place, Sweep, Trial
from proofkit._judge.likeness import paired
from proofkit._judge.sweep.coverage import gaps
from proofkit._judge.sweep.findings import causes, findings
from proofkit._judge.sweep.trials import CONTROLS, RUNS, RUNS_IN_DOUBT, Omission, Trials

PAY, FRAME = "POST /pay", Frame("pay", "app.py", 3)
WRITE = Call(
    number=1, fired=False, at=1.5, phase="scenario", step=PAY, frames=(FRAME,), access=Access("file", "write", "db")
)
DIES = tuple(ServerEvent(server="app", kind=kind, at=0) for kind in ("started", "ready", "exited"))


def history(status=200, paid=1, left=9, *, hung=False, dies=False, fired=True, **aftermath):
    """A payment, and then two reads that should give 1 and 9."""
    result = "hung" if hung else "ok" if status == 200 else "failed"
    steps = [Step(name=PAY, label=PAY, kind="request", at=1, ended=2, result=result, answer=str(status), status=status)]
    steps += [
        Step(name=name, label=name, kind="request", at=at, ended=at) for at, name in ((3, "GET /a"), (4, "GET /b"))
    ]
    values = [("status", status, 200), ("paid", paid, 1), ("left", left, 9)]
    return Cell(
        side="head",
        defects=int(fired),
        repeat=1,
        run="",
        fingerprint="",
        steps=tuple(steps),
        checks=tuple(
            Check(name=name, actual=actual, equals=equals, ok=actual == equals, step=step.name, at=step.ended)
            for (name, actual, equals), step in zip(values, steps, strict=True)
        ),
        faults=(Tally(target="db", quota=1, log=(evolve(WRITE, fired=fired),)),),
        servers=DIES[: 2 + dies],
        aftermath=Aftermath(**aftermath),
    )


HAPPY, NEVER_ARRIVED = history(fired=False), history(None, 0, 10, fired=False)
CONDUCT = {
    "withstands": (history(), []),
    "fails before": (history(500, 0, 10), []),
    "fails after": (history(500), []),
    "loses": (history(200, 0, 10), ["lost"]),
    "doubles": (history(200, 2, 9), ["doubled"]),
    "half does it": (history(500, 1, 10), ["damaged"]),
    "spoils it": (history(500, 0, None), ["damaged"]),
    "spoils it quietly": (history(200, 0, None), ["damaged"]),
    "hangs": (history(None, 0, 10, hung=True), ["hang"]),
    "waits long": (history(None, 0, 10, hung=True, had_deadline=True), ["long wait"]),
    "litters": (history(500, 0, 10, stray=("db",)), ["stray file"]),
    "litters, but withstands": (history(stray=("db",)), ["stray file"]),
    "stays broken": (history(500, 0, 10, unrecovered=(PAY,)), ["no recovery"]),
    "never stops": (history(500, 0, 10, still_retrying=True), ["endless retries"]),
    "leaks": (history(500, 0, 10, leaked=("descriptor",)), ["leak"]),
    "dies": (history(None, 0, 10, dies=True), ["death"]),
}
MILD = [name for name, (_, harms) in CONDUCT.items() if harms in ([], ["stray file"], ["long wait"], ["no recovery"])]
conduct = st.sampled_from(list(CONDUCT))


def judged(base, head, controls=CONTROLS, call=WRITE):
    """Each side's conduct in each run."""
    sides = {side: runs for side, runs in (("base", base), ("head", head)) if runs}
    trial = Trial(
        name="try",
        place=Place(calls=dict.fromkeys(sides, call), frame=FRAME, distance=0),
        failure="a full disk",
        schedules={side: {"faults": [{}]} for side in sides},
    )
    trials = Trials((), head_only=False, repeats=1)
    trials.add(trial)
    for side, runs in sides.items():
        cells = {"": [HAPPY] * controls, Omission((PAY,), "").variant: [NEVER_ARRIVED] * 2}
        for variant, each in {**cells, "try": [CONDUCT[name][0] for name in runs]}.items():
            for repeat, cell in enumerate(each, 1):
                trials.add_cell(evolve(cell, side=side, variant=variant, repeat=repeat))
    return trials, trial


def kind(base, head):
    trials, trial = judged([base] * bool(base), [head] * bool(head))
    return trials.suspicion(trial)


@pytest.mark.parametrize(("base", "expected"), [("hangs", None), ("fails before", "regression")])
def test_waiting_for_a_lock_counts_only_if_base_does_not(base, expected):
    trials, trial = judged([base], ["hangs"], call=evolve(WRITE, access=evolve(WRITE.access, on="lock")))
    assert trials.suspicion(trial) == expected


@pytest.mark.parametrize("name", CONDUCT)
def test_each_harm_is_told_from_the_others(name):
    trials, trial = judged([], [name])
    assert [harm.kind for harm in trials.reactions(trial, "head")[0].harms] == CONDUCT[name][1]


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ("withstands", "fails before", "regression"),
        ("fails before", "withstands", "fix"),
        ("fails before", "fails after", None),
        ("fails before", "loses", "regression"),
        ("loses", "fails before", "fix"),
        ("loses", "dies", "regression"),
        ("hangs", "loses", "regression"),
        ("hangs", "stays broken", "fix"),
        ("stays broken", "hangs", "regression"),
        ("spoils it", "loses", "regression"),
        ("loses", "spoils it", "weakness"),
        ("spoils it", "spoils it quietly", "regression"),
        ("spoils it quietly", "spoils it", "fix"),
        ("hangs", "never stops", "weakness"),
        ("fails before", "half does it", "regression"),
        ("hangs", "waits long", "fix"),
        ("waits long", "waits long", None),
        ("fails before", "waits long", "regression"),
        ("litters", "fails before", "fix"),
        ("litters", "litters", None),
        ("litters, but withstands", "litters", "regression"),
        ("litters, but withstands", "fails before", "regression"),
        ("spoils it", "litters", "fix"),
        (None, "hangs", "regression"),
        (None, "fails before", None),
        ("dies", None, "fix"),
    ],
)
def test_what_the_two_sides_make_of_a_change(base, head, expected):
    assert kind(base, head) == expected


@given(conduct)
def test_the_same_conduct_is_never_a_fix_or_a_regression(both):
    assert kind(both, both) in (None, "weakness")


@given(conduct, conduct)
def test_a_fix_adds_no_harm_and_undoing_it_is_a_regression(base, head):
    if kind(base, head) == "fix":
        assert (head in MILD or CONDUCT[head][1] == CONDUCT[base][1], kind(head, base)) == (True, "regression")


@given(st.lists(st.sampled_from(["withstands", "loses"]), min_size=1, max_size=RUNS_IN_DOUBT), st.integers(1, 12))
def test_only_what_repeats_beside_enough_controls_is_confirmed(later, controls):
    runs = ["loses", *later]
    trials, _ = judged(["withstands"] * len(runs), runs, controls)
    is_shown = set(runs) == {"loses"} and len(runs) >= RUNS and controls >= CONTROLS
    is_shown |= len(runs) >= RUNS_IN_DOUBT and runs.count("loses") >= 0.75 * len(runs) and controls >= 12
    assert (causes(trials)[0].standing == "confirmed") == is_shown


@pytest.mark.parametrize(("again", "standing"), [(0, "cleared"), (1, "unsteady")])
def test_a_regression_is_cleared_only_if_it_never_shows_again(again, standing):
    runs = ["loses"] * (1 + again) + ["withstands"] * (RUNS_IN_DOUBT - 1 - again)
    assert causes(judged(["withstands"] * RUNS_IN_DOUBT, runs, controls=12)[0])[0].standing == standing


@pytest.mark.parametrize("bad", ["loses", "fails before"])
@pytest.mark.parametrize(
    ("on_base", "on_head", "standing"), [(0, 6, "confirmed"), (0, 5, "unsteady"), (1, 7, "cleared"), (4, 4, "cleared")]
)
def test_what_a_race_decides_is_a_regression_if_head_mostly_does_it_and_base_never(bad, on_base, on_head, standing):
    base, head = ([bad] * times + ["withstands"] * (RUNS_IN_DOUBT - times) for times in (on_base, on_head))
    assert causes(judged(base[::-1], head, controls=12)[0])[0].standing == standing


def test_a_program_with_no_lines_that_dies_at_each_of_its_files_has_one_weakness():
    trials = Trials([HAPPY], head_only=True, repeats=1)
    for file, name in (("a", "dies"), ("b", "dies"), ("c", "hangs"), ("c read", "loses")):
        access = Access("file", file[2:] or "write", file[0])
        place = Place(calls={"head": evolve(WRITE, access=access)}, frame=Frame(""), distance=1)
        trials.add(Trial(name=file, place=place, failure="a full disk", schedules={"head": {"faults": [{}]}}))
        trials.add_cell(evolve(CONDUCT[name][0], variant=file))
    assert [[trial.name for trial in cause.trials] for cause in causes(trials)] == [["a", "b"], ["c"], ["c read"]]


@pytest.mark.parametrize(("ran_nothing", "standing"), [(0, "confirmed"), (1, "open"), (3, "unsteady")])
def test_a_control_that_ran_none_of_its_tests_does_not_count(ran_nothing, standing):
    trials, trial = judged(["withstands"] * RUNS, ["dies"] * RUNS)
    trials.trials[trial.name] = evolve(trial, control="some")
    passes = evolve(HAPPY, tests=(events.TestRun(name="pays", file="", result="passed"),))
    for side in trial.schedules:
        for repeat, cell in enumerate([passes] * (CONTROLS - bool(ran_nothing)) + [HAPPY] * ran_nothing, 1):
            trials.add_cell(evolve(cell, side=side, variant="some", repeat=repeat))
    assert causes(trials)[0].standing == standing


def test_a_missing_timeout_hides_no_worse_weakness_of_its_function():
    trials = Trials([HAPPY], head_only=True, repeats=1)
    for effect, name in (("Silence", "hangs"), ("Stall", "hangs"), ("Reset", "dies")):
        place, faults = Place(calls={"head": WRITE}, frame=FRAME, distance=1), [{"effect": {"is": effect}}]
        trials.add(Trial(name=effect, place=place, failure=effect, schedules={"head": {"faults": faults}}))
        trials.add_cell(evolve(CONDUCT[name][0], variant=effect))
    found = list(findings(causes(trials), trials, {}))
    assert [[trial.name for trial in cause.trials] for cause, _ in found] == [["Reset"], ["Silence", "Stall"]]
    assert len({finding.id for _, finding in found}) == 2


@pytest.mark.parametrize("lasting", [False, True])
def test_a_worker_that_retries_in_the_background_is_better_than_one_that_dies(lasting):
    """It is hit as it starts. While the failure lasts no job is done, whichever step its retries fall in."""
    steps = tuple(
        Step(name=n, label=n, kind=k, at=at, ended=at + 1) for at, n, k in ((0, "w", "start"), (1, "c", "command"))
    )
    hit = evolve(WRITE, step="w", at=0.5, server="app", fired=True, access=evolve(WRITE.access, writes=True))

    def cell(side, variant, done, *firings, dies=False):
        job = Check(name="job", actual=done, equals=True, ok=done, step="c", at=2)
        faults = (Tally(target="db", quota=1, log=firings),)
        return evolve(
            HAPPY, side=side, variant=variant, steps=steps, checks=(job,), faults=faults, servers=DIES[: 2 + dies]
        )

    on_head = cell("head", "try", not lasting, hit, *[evolve(hit, step="c", at=1.5)] * lasting)
    cells = [cell("base", "", True), cell("head", "", True), cell("base", "try", False, hit, dies=True), on_head]
    trial = judged(["dies"], ["dies"])[1]
    assert Trials(cells, head_only=False, repeats=1).suspicion(trial) == "fix"


def test_calls_pair_by_step_and_by_what_they_reach_and_those_of_base_alone_are_kept():
    def call(function, subject, step=PAY, on="write"):
        return evolve(WRITE, frames=(Frame(function, "app.py", 1),), step=step, access=Access("file", on, subject))

    base = [call("save", "db"), call("save", "notes.new"), call("audit", "log"), call("save", "db", "GET /a")]
    head = [call("save", "notes", on="overwrite"), call("store", "db"), call("warm", "cache")]
    assert list(paired(base, head)) == [
        (base[1], head[0]),
        (base[0], head[1]),
        (None, head[2]),
        (base[2], None),
        (base[3], None),
    ]


def test_sides_that_met_the_fault_inside_and_outside_an_effect_are_not_compared():
    trials, trial = judged(["fails before"] * RUNS, ["withstands"] * RUNS)
    assert trials.suspicion(trial) == "fix"

    unlike = Trials((), head_only=False, repeats=1)
    for side in ("base", "head"):
        for cell in (*trials.cells(trial.control, side), *trials.cells(trial.name, side)):
            unlike.add_cell(evolve(cell, faults=(evolve(cell.faults[0], in_effect=side == "head"),)))
    assert (unlike.suspicion(trial), unlike.has_landed(trial)) == (None, False)


def test_a_test_that_is_flaky_on_base_is_not_taken_to_withstand_there():
    trials, trial = Trials((), head_only=False, repeats=1), judged(["withstands"], ["withstands"])[1]
    trials.add(trial)
    tally = Tally(target="db", quota=1, log=(evolve(WRITE, fired=True, test="pays"),))
    for side in ("base", "head"):
        for variant, repeat, passes in (("", 1, True), ("", 2, side == "head"), ("try", 1, False)):
            tests = (events.TestRun(name="pays", file="a.py", result="passed" if passes else "failed"),)
            trials.add_cell(evolve(HAPPY, side=side, variant=variant, repeat=repeat, tests=tests, faults=(tally,)))
    assert [trials.result(trial, side) for side in ("base", "head")] == ["unknown", "failed"]


@pytest.mark.parametrize(
    ("kind", "faults", "codes"), [("function", 1, []), ("peer", 2, []), ("peer", 1, ["place-untried"])]
)
def test_an_imitation_or_a_second_failure_that_never_lands_is_no_gap_where_a_real_one_has(kind, faults, codes):
    trials, landed = judged(["withstands"], ["withstands"])
    call = evolve(WRITE, frames=(evolve(FRAME, line=9),), access=Access(kind, "call", "other"))
    place = evolve(landed.place, calls={"base": call, "head": call})
    trials.add(evolve(landed, name="missed", place=place, schedules={"head": {"faults": [{}] * faults}}))
    found = gaps(Sweep(scenario="happy"), SimpleNamespace(cells=()), trials, partial=False)
    assert [reason.code for reason in found] == codes

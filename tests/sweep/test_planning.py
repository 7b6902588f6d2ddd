"""From traces made by hand to places, and the failures that each gets."""

import pytest
from attrs import evolve

from proofkit._evidence.events import Access, Call, Frame
from proofkit._sweep.change import Change
from proofkit._sweep.places import Planner
from proofkit._sweep.probes import Probes
from tests.sweep.sides import LIBRARY, change_of

STORE = "def save():\n    return %d\n\ndef __call__():\n    return %d\n"
SAVE, CALL = (Frame(name, "store/files.py", line, in_library=True) for name, line in (("save", 2), ("__call__", 5)))
FLUSH, SEND = Frame("flush", "store/disk.py", 1, in_library=True), Frame("send", "wire.py", 1, in_library=True)
SCRIPT, ORDER = Frame("<module>", "app.py", 9), Frame("order", "app.py", 2)
WRITE = Access("file", "write", "db", writes=True)


def call(*stack, access=WRITE, number=1, nth=1):
    own = tuple(frame for frame in stack if not frame.in_library) or stack
    where = {"frames": own, "library_frames": stack[: len(stack) - len(own)]}
    return Call(number=number, nth=nth, fired=False, at=0, phase="scenario", step="go", access=access, **where)


def planned(change, **traces):
    return Planner(change, Probes(change, {}, list(traces)), traces).places(lambda *_: True)


@pytest.fixture
def upgrade(tmp_path):
    """Of the package store, in which only `__call__` changes."""
    file = f"{LIBRARY}/store/files.py"
    return change_of(tmp_path, {".venv/pyvenv.cfg": "", file: STORE % (1, 1)}, {file: STORE % (1, 2)})


@pytest.mark.parametrize(
    ("stack", "name", "distance"),
    [
        ((SEND, FLUSH, SAVE, CALL), "store/disk.py:flush", 0),
        ((SEND, SAVE, SCRIPT), "store/files.py:save", 1),
        ((SAVE, CALL, ORDER, SCRIPT), "app.py:order", 0),
        ((SEND, SCRIPT), "app.py:<module>", 2),
        ((SEND,), "wire.py:send", 2),
    ],
)
def test_a_place_in_a_changed_dependency_is_near_and_is_named_after_the_function_that_does_the_work(
    upgrade, stack, name, distance
):
    [each] = planned(upgrade, base=[call(*stack)], head=[call(*stack)])
    assert (each.place.name, each.place.distance) == (name, distance)


def test_each_write_of_a_library_is_a_place_though_one_line_of_the_app_makes_them_all(upgrade):
    trace = [call(evolve(FLUSH, line=n), ORDER, access=evolve(WRITE, subject=f"file {n}")) for n in (1, 2, 3)]
    places = planned(upgrade, base=trace, head=list(map(evolve, trace)))
    assert [(each.place.access.subject, each.is_first) for each in places] == [(f"file {n}", True) for n in (1, 2, 3)]


def test_calls_that_one_side_has_rolled_into_a_loop_are_still_compared(upgrade):
    unrolled = [call(ORDER), call(evolve(ORDER, line=3), number=2)]
    places = planned(upgrade, base=unrolled, head=[call(ORDER), call(ORDER, number=2, nth=2)])
    numbers = [{side: its.number for side, its in each.place.calls.items()} for each in places]
    assert numbers == [{"base": 1, "head": 1}, {"base": 2, "head": 2}]


def test_a_tests_calls_are_compared_though_earlier_tests_made_more_on_one_side(upgrade):
    def writes(*numbers):
        lines = enumerate(numbers, 2)
        return [evolve(call(evolve(ORDER, line=line), number=number), test="saves") for line, number in lines]

    looping = [evolve(call(ORDER, number=number, nth=number - 10), test="saves") for number in (11, 12)]
    places = planned(upgrade, base=writes(5, 6, 7), head=looping)
    numbers = {tuple(its.number for its in each.place.calls.values()) for each in places}
    assert numbers == {(5, 11), (6, 12), (7, 12)}


@pytest.mark.parametrize(("protocol", "silent"), [("Redis", ["c", "a"]), ("HTTP", ["c", "a", "b"])])
def test_a_database_stays_silent_once_and_again_only_under_a_function_that_changed(upgrade, protocol, silent):
    stacks = {"a": (ORDER,), "b": (SCRIPT,), "c": (CALL, ORDER)}
    trace = [call(*stack, access=Access("peer", "request", "db", name, protocol)) for name, stack in stacks.items()]
    places = planned(upgrade, base=trace, head=list(map(evolve, trace)))
    names = {each.place.access.request: [its["head"].name for its in each.failures] for each in places}
    assert [request for request, its in names.items() if "a peer that stays silent" in its] == silent
    assert all("a connection cut while in use" in its for its in names.values())


@pytest.mark.parametrize("syncs", [False, True])
def test_head_alone_meets_a_power_cut_only_if_it_syncs(tmp_path, syncs):
    trace = [call(ORDER, access=evolve(WRITE, on=on)) for on in ("write", "cut", *["sync"] * syncs)]
    assert ("cut" in [each.place.access.on for each in planned(Change({"head": tmp_path}), head=trace)]) == syncs


@pytest.mark.parametrize(
    ("journal", "places"),
    [("db-journal", ["lock", "write"]), ("db-wal", ["lock", "write"]), ("db.new", ["lock", "create", "write", "sync"])],
)
def test_one_write_stands_for_a_statement_of_sqlites(tmp_path, journal, places):
    accesses = [("lock", "db"), ("create", journal), ("write", journal), ("sync", "."), ("write", "db")]
    trace = [call(ORDER, access=Access("file", *each)) for each in accesses]
    firsts = [each.place.access.on for each in planned(Change({"head": tmp_path}), head=trace) if each.is_first]
    assert firsts == places


def test_what_a_server_does_as_it_starts_is_tried_last(upgrade):
    trace = [evolve(call(SCRIPT), phase="start-up"), call(ORDER, number=2)]
    assert [each.place.frame for each in planned(upgrade, head=trace)] == [ORDER, SCRIPT]

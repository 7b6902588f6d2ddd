"""A fault fires exactly as often as declared, however the calls are spread over threads, processes and restarts."""

import collections
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofkit._evidence.events import Breakage, HookedProgram, Tally
from proofkit._faults.collect import collect
from proofkit._faults.ledger import Ledger
from proofkit._scenario.fault import Fault
from proofkit.effects import Exit
from tests.faults.cell import DEFECT, ask, hear, tell
from tests.support.tools import tool

APP = """
    import attempts

    def work():
        return "ok"

    def failures(calls):
        return sum(attempts.attempt(work) != "ok" for _ in range(calls))

    def spread(how, calls):
        import multiprocessing.pool
        make = multiprocessing.pool.ThreadPool if how == "threads" else multiprocessing.get_context(how).Pool
        with make(3) as pool:
            return sum(pool.map(failures, [calls] * 6, chunksize=1))

    if __name__ == "__main__":
        attempts.serve(globals())
"""
NODE_APP = """
    function work() {}
    require("readline").createInterface({ input: process.stdin }).on("line", (calls) => {
      let failures = 0;
      for (let call = 0; call < calls; call++) try { work(); } catch { failures++; }
      console.log(failures);
    });
"""
WEB_APP = """
    import os

    def work():
        return "200 OK"

    def status():
        try:
            return work()
        except RuntimeError:
            return "500 Defect"

    def wsgi(environ, start):
        start(status(), [])
        return [b""]

    async def asgi(scope, receive, send):
        await send({"type": "http.response.start", "status": int(status()[:3])})
        await send({"type": "http.response.body"})
"""


@pytest.fixture
def app(python_app):
    python_app.write({"app.py": APP})
    return python_app


@pytest.mark.parametrize("how", ["threads", "fork", "spawn", "forkserver"])
def test_counts_are_exact_across_a_pool(app, how):
    app.aim(Fault("app.py:work", skip=500), defects=1234)
    assert ask(app.start(), f"spread({how!r}, 1000)") == 1234
    assert (app.tally.calls, app.tally.armings, app.tally.hook_missing) == (6000, (1234,), None)


@pytest.mark.parametrize("how", ["threads", "fork"])
def test_a_lasting_outage_is_counted_exactly_by_the_children_of_a_process_already_in_it(app, how):
    injector, process = app.aim(Fault("app:work", times="all")), app.start()
    assert ask(process, f"failures(100) + spread({how!r}, 5000)") == injector.fired() == 30_100
    assert (app.tally.quota, app.tally.armings) == (1, (30_100,))


def test_the_ledger_stays_small_however_many_calls_pass(app):
    app.aim("app:work")
    assert ask(app.start(), "failures(200_000)") == 1
    assert app.tally.calls == 200_000
    assert sum(file.stat().st_size for file in app.scratch.rglob("fault-0/*")) < 300_000


def test_counts_outlive_sigkill_and_restart(app):
    app.aim(Fault("app:work", Exit(), skip=1), defects=2)
    answers = [app.start().communicate("work()\nwork()\n")[0].split() for _ in range(3)]
    assert answers == [['"ok"'], [], ['"ok"', '"ok"']]
    assert [(call.number, call.fired) for call in app.tally.log] == list(
        enumerate([False, True, True, False, False], 1)
    )
    assert len({call.pid for call in app.tally.log}) == 3


def test_each_arming_starts_the_count_again_even_long_after_the_fault_was_spent(app):
    injector, process = app.aim(fault := Fault("app:work", skip=1, armed=False), defects=2), app.start()
    assert (ask(process, "failures(5)"), injector.wait_fired(timeout=0)) == (0, False)
    injector.arm(fault)
    assert (ask(process, "failures(100)"), injector.wait_fired(times=2)) == (2, True)
    injector.arm()
    assert (injector.fired(), ask(process, "failures(2)"), injector.fired(fault)) == (0, 1, 1)
    injector.disarm()
    assert (ask(process, "failures(5)"), injector.fired(), injector.totals()) == (0, 1, (3,))
    assert (app.tally.calls, app.tally.armings) == (102, (2, 1))
    assert [call.number for call in app.tally.log if call.fired] == [2, 3, 102]


def test_nothing_fires_in_a_control_and_nobody_waits_for_it(app):
    injector = app.aim(Fault("app:work", times="all"), Fault("app:work", times=2), defects=0)
    assert (ask(app.start(), "failures(50)"), injector.wait_fired(timeout=600), injector.totals()) == (0, True, (0, 0))
    assert [(tally.quota, tally.calls) for tally in app.events(Tally)] == [(0, 50), (0, 50)]


def test_a_fault_for_one_server_leaves_other_servers_and_commands_alone(app):
    app.aim(Fault("app:work", server="local", times="all"))
    assert [ask(app.start(server=name), "work()") for name in ("remote", None, "local")] == ["ok", "ok", DEFECT]
    assert [watch.server for watch in app.events(HookedProgram)] == ["remote", "local"]


def test_the_log_says_who_spent_the_fault_and_in_which_phase(app):
    injector = app.aim("app:work", defects=2)
    ask(command := app.start(server=None), "failures(1)")
    ask(server := app.start(ready=False), "failures(1)")
    injector.ready("app", [server.pid])
    ask(server, "work()")
    log = app.tally.log
    assert [(call.fired, call.phase) for call in log] == [(True, "command"), (True, "start-up"), (False, "scenario")]
    assert [call.pid for call in log] == [command.pid, server.pid, server.pid]
    assert (log[1].program, log[1].caller) == ("app", "attempt (attempts.py:5)")
    assert 0 < log[0].at <= log[1].at <= log[2].at <= app.journal.now()


@pytest.mark.parametrize(
    "command",
    [
        "{python} -m gunicorn --workers 2 --threads 2 --bind 127.0.0.1:{port} web:wsgi",
        "{python} -m gunicorn --workers 2 --preload --bind 127.0.0.1:{port} web:wsgi",
        "{python} -m uvicorn --workers 2 --lifespan off --port {port} web:asgi",
    ],
    ids=["gunicorn", "gunicorn preloaded", "uvicorn"],
)
def test_counts_are_exact_across_a_web_servers_workers(cell, command):
    cell.write({"web.py": WEB_APP})
    injector = cell.aim(Fault("web:work", armed=False, skip=2), defects=7)
    server = cell.programs.server("web", command)
    injector.arm()
    with ThreadPoolExecutor(6) as pool:
        statuses = collections.Counter(pool.map(lambda _: server.get("/").status, range(40)))
    assert statuses == {200: 33, 500: 7}
    assert (cell.tally.calls, cell.tally.armings, cell.tally.hook_missing, cell.breakages) == (40, (7,), None, [])


def test_python_and_node_take_their_own_faults_in_one_launch(cell):
    node = tool("node")
    cell.write({"app.py": APP, "app.cjs": NODE_APP})
    cell.aim(Fault("app:work", times=300), Fault("app.cjs:work", times=200))
    parent, alone = cell.start(), cell.start([node, "app.cjs"], server="other")
    child = f"int(__import__('subprocess').check_output([{node!r}, 'app.cjs'], input=b'1000'))"
    tell(parent, f"[failures(1000), {child}]")
    tell(alone, "1000")
    (in_python, in_child), in_other = hear(parent), hear(alone)
    assert (in_python, in_child + in_other) == (300, 200)
    assert [(tally.calls, tally.armings) for tally in cell.events(Tally)] == [(1000, (300,)), (2000, (200,))]
    assert [runtime.split()[0] for runtime in cell.watch.runtimes] == ["Node", "Python"]


def test_python_and_node_share_one_ledger_exactly(cell):
    """No target is in both languages, so the second fault's ledger is made a link to the first's."""
    cell.write({"app.py": APP, "app.cjs": NODE_APP})
    cell.aim("app:work", "app.cjs:work", defects=3456)
    first, second = sorted(cell.scratch.rglob("fault-?"))
    second.rename(second.with_name("unused"))
    second.symlink_to(first)
    processes = {cell.start(): "failures({})" for _ in range(2)}
    processes |= {cell.start([tool("node"), "app.cjs"]): "{}" for _ in range(2)}
    for process, line in processes.items():
        ask(process, line.format(0))
    for process, line in processes.items():
        tell(process, line.format(1500))
    assert (sum(map(hear, processes)), cell.tally.calls) == (3456, 6000)


@given(
    skip=st.integers(0, 25), times=st.integers(0, 25) | st.just("all"), armings=st.lists(st.integers(0, 40), max_size=3)
)
def test_the_driver_fires_the_declared_calls_of_each_arming(tmp_path_factory, skip, times, armings):
    ledger = Ledger(tmp_path_factory.mktemp("ledger") / "fault", skip, times)
    ledger.create()
    total = 0
    for calls in armings:
        ledger.arm()
        expected = ([False] * skip + [True] * (calls if times == "all" else times) + [False] * calls)[:calls]
        assert [ledger.count([], [], starting=False) for _ in range(calls)] == expected
        total += sum(expected)
    ledger.disarm()
    assert (ledger.count([], [], starting=False), ledger.calls(), ledger.total()) == (False, armings, total)


def test_a_record_cut_short_by_a_kill_costs_no_other(app):
    app.aim("app:work")
    process = app.start()
    ask(process, "work()")
    for file in (*app.scratch.rglob("calls.jsonl"), *app.scratch.rglob("reports.jsonl")):
        file.write_bytes(file.read_bytes() + b'\n{"kind": "err\xc3')
    ask(process, "work()")
    assert ([call.number for call in app.tally.log], app.breakages) == ([1, 2], [])


def test_a_worker_that_never_made_an_injector_leaves_nothing_to_collect(journal):
    collect(journal)
    assert [event for kind in (Tally, HookedProgram, Breakage) for event in journal.read(kind)] == []


def test_a_call_inside_a_library_has_the_librarys_frames_too(cell):
    library = "env/site-packages/loop.py"
    cell.write(
        {library: "def take(): return 1\ndef work(): return take()", "app.py": "import loop\nprint(loop.work())"}
    )
    cell.aim(f"{library}:take", defects=0)
    cell.run(PYTHONPATH="env/site-packages")

    [call] = cell.tally.log
    assert [*map(str, call.library_frames), *map(str, call.frames)] == ["work (loop.py:2)", "<module> (app.py:2)"]

"""What each effect and option does in a Python app."""

import signal
import textwrap

import pytest

from proofkit._errors import ProofkitError, UsageError
from proofkit._evidence.events import Caution
from proofkit._processes.wait import until
from proofkit._scenario.fault import Fault, Tap
from proofkit._secrets import Secret
from proofkit.effects import Delay, Exit, Hold, Raise, Return
from tests.faults.cell import DEFECT, ask, hear, tell, version_of

APP = """
    import attempts

    LIMIT = 5
    done = []

    class Declined(Exception):
        pass

    class Coded(Exception):
        def __init__(self, *, code):
            super().__init__(f"code {code}")

    def work(item="ok", size=0):
        done.append(item)
        size = None
        return item

    def guarded(fail=False):
        try:
            if fail:
                raise KeyError("own")
            return "ok"
        except RuntimeError:
            return "swallowed"
        finally:
            done.append("finally")

    def caught():
        try:
            work()
        except Exception as error:
            return [type(error).__module__, type(error).__name__, list(error.args), vars(error)]

    class Worker:
        __limit = 1

        def run(self):
            return [work() for _ in "x"][0]

        def take(self, size):
            return "ok"

    class Other:
        def run(self):
            return work()

    attempts.serve(globals())
"""
ASYNC_APP = """
    import asyncio, json, sys

    async def work():
        return "ok"

    async def stream():
        yield "ok"

    async def first():
        return [item async for item in stream()][0]

    async def main():
        task = asyncio.ensure_future(globals()[sys.argv[1]]())
        await asyncio.sleep(0)
        print(json.dumps(task.done()), flush=True)
        if sys.argv[2:]:
            task.cancel()
        print(json.dumps(str((await asyncio.gather(task, return_exceptions=True))[0])), flush=True)

    asyncio.run(main())
"""


@pytest.fixture
def app(python_app):
    python_app.write({"app.py": APP, "async_app.py": ASYNC_APP})
    return python_app


def started(app, *aimed, defects=1):
    app.aim(*aimed, defects=defects)
    return app.start()


@pytest.mark.parametrize(
    ("effect", "expected"),
    [
        (Raise("ConnectionError", "gone"), ["builtins", "ConnectionError", ["gone"], {}]),
        (Raise("sqlite3.OperationalError", "locked"), ["sqlite3", "OperationalError", ["locked"], {}]),
        (Raise("xml.dom.NotFoundErr", "é\n"), ["xml.dom", "NotFoundErr", ["é\n"], {}]),
        (Raise("Declined", "no", attributes={"codes": [1]}), ["__main__", "Declined", ["no"], {"codes": [1]}]),
        (Raise("Coded", attributes={"code": 7}), ["__main__", "Coded", ["code 7"], {}]),
    ],
)
def test_raise_builds_the_exception_that_it_names(app, effect, expected):
    assert ask(started(app, Fault("app:work", effect)), "caught()") == expected


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Fault("app:work", Raise("Declind")), "the exception class Declind cannot be found"),
        (Fault("app:work", Raise("JSONDecodeError")), "Did you mean json.decoder.JSONDecodeError?"),
        (Fault("app:work", Raise("nowhere.Error")), "nowhere.Error cannot be found"),
        (Fault("app:work", Raise("json.JSONDecodeError")), "cannot be built: TypeError"),
        (Fault("app:work", Raise("LIMIT")), "not an exception class"),
        (Fault("app:work", when="itme == 1"), "when='itme == 1' failed with NameError"),
    ],
)
def test_a_fault_that_cannot_work_breaks_the_cell_and_is_not_the_defect(app, fault, words):
    process = started(app, fault, defects=2)
    assert [ask(process, "work()"), ask(process, "work()")] == ["ok", "ok"]
    [message] = app.breakages
    assert message.startswith("The fault on app:work failed in app: ")
    assert words in message


@pytest.mark.parametrize("option", ["normal", "all"])
def test_raise_finds_a_class_that_is_imported_lazily(app, option):
    if int(version_of(app.python).split(".")[1]) < 15:
        pytest.skip("lazy imports came with Python 3.15")
    app.write({"app.py": f"lazy from csv import Error\n{textwrap.dedent(APP)}"})
    app.aim(Fault("app:work", Raise("Error")))
    assert ask(app.start(f"{{python}} -X lazy_imports={option} app.py"), "work()") == "Error: injected defect"
    assert (app.tally.hook_missing, app.breakages) == (None, [])


def test_return_skips_the_body_and_gives_a_fresh_copy_each_time(app):
    process = started(app, Fault("app:work", Return({"items": []})), defects=2)
    assert ask(process, "[work()['items'].append(1), work(), done]") == [None, {"items": []}, []]


@pytest.mark.parametrize(("effect", "outcome"), [(Raise(), DEFECT), (Return("other"), "other")])
def test_at_exit_comes_after_the_finally_and_past_the_functions_own_except(app, effect, outcome):
    process = started(app, Fault("app:guarded", effect, at="exit"))
    assert ask(process, "guarded(fail=True)") == "KeyError: 'own'"
    assert [ask(process, "guarded()"), ask(process, "done")] == [outcome, ["finally"] * 2]
    assert app.tally.calls == 1


@pytest.mark.parametrize(("effect", "code"), [(Exit(), -signal.SIGKILL), (Exit(3), 3), (Exit(0), 0)])
def test_exit_ends_the_process_and_the_firing_is_on_record(app, effect, code):
    process = started(app, Fault("app:work", effect))
    tell(process, "work()")
    assert (process.stdout.read(), process.wait()) == ("", code)
    assert [call.fired for call in app.tally.log] == [True]


def test_delay_waits_and_then_goes_on(app):
    process = started(app, Fault("app:work", Delay(0.2)))
    before, answer, after = ask(process, "[__import__('time').monotonic(), work(), __import__('time').monotonic()]")
    assert (answer, after - before >= 0.2) == ("ok", True)


def test_hold_blocks_only_its_thread_until_released_and_never_again(app):
    process = started(app, hold := Fault("app:work", Hold()), defects=2)
    ask(process, "__import__('threading').Thread(target=work).start()")
    assert app.injector.wait_fired(hold)
    assert (ask(process, "done"), app.injector.pending()) == ([], (0,))
    app.injector.release(hold)
    assert until(lambda: ask(process, "done") == ["ok"], 30)
    assert (ask(process, "work()"), app.injector.fired(), app.injector.pending()) == ("ok", 2, ())


@pytest.mark.parametrize("at", ["entry", "exit"])
@pytest.mark.parametrize(("target", "call"), [("work", "work"), ("stream", "first")])
def test_hold_in_a_coroutine_leaves_the_event_loop_running(app, target, call, at):
    injector = app.aim(hold := Fault(f"async_app:{target}", Hold(), at=at))
    process = app.start(f"{{python}} async_app.py {call}")
    assert (hear(process), injector.pending()) == (False, (0,))
    injector.release(hold)
    assert (hear(process), injector.pending()) == ("ok", ())


def test_a_delay_that_the_app_cancels_is_no_longer_pending(app):
    injector = app.aim(Fault("async_app:work", Delay(600)))
    process = app.start("{python} async_app.py work cancel")
    assert (hear(process), hear(process), injector.totals(), injector.pending()) == (False, "", (1,), ())


def test_hold_under_trio_leaves_its_other_tasks_running(cell):
    app = """
        import trio

        async def work():
            print('"after"', flush=True)

        async def main():
            async with trio.open_nursery() as nursery:
                nursery.start_soon(work)
                await trio.sleep(0.01)
                print('"meanwhile"', flush=True)

        trio.run(main)
    """
    cell.write({"app.py": app})
    injector, process = cell.aim(hold := Fault("app:work", Hold())), cell.start()
    assert hear(process) == "meanwhile"
    injector.release(hold)
    assert hear(process) == "after"


@pytest.mark.parametrize("at", ["entry", "exit"])
def test_when_sees_the_arguments_as_passed_and_excluded_calls_are_not_counted(app, at):
    process = started(app, Fault("app:work", at=at, when="any(size > n for n in [LIMIT])  # big ones"))
    assert [ask(process, f"work(size={size})") for size in (1, 9, 5, 9)] == ["ok", DEFECT, "ok", "ok"]
    assert app.tally.calls == 2


def test_when_may_use_private_names_and_call_the_target(app):
    process = started(app, Fault("app:Worker.take", when="self.take(9) and size > self.__limit"))
    assert [ask(process, f"Worker().take({size})") for size in (1, 2)] == ["ok", DEFECT]
    assert app.tally.calls == 1


@pytest.mark.parametrize(("caller", "outcomes"), [("run", [DEFECT, DEFECT]), ("Worker.run", ["ok", DEFECT])])
def test_caller_may_be_anywhere_on_the_stack(app, caller, outcomes):
    process = started(app, Fault("app:work", caller=caller, times="all"))
    assert [ask(process, call) for call in ("work()", "Other().run()", "Worker().run()")] == ["ok", *outcomes]


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"caller": "work"}, "caller='work' excluded a call made under run, "),
        ({"when": "size"}, "when='size' excluded at least one call."),
        ({"skip": 1}, "skip=1 let every call pass."),
        ({"armed": False}, "the scenario never called run.arm()."),
    ],
)
def test_an_option_that_kept_the_fault_from_firing_is_named(app, options, hint):
    assert ask(started(app, Fault("app:work", **options)), "Other().run()") == "ok"
    assert hint in app.tally.hint


def test_faults_on_one_function_are_tried_in_order(app):
    effects = [Delay(0), Raise(), Return("other")]
    process = started(app, *(Fault("app:work", effect) for effect in effects), Fault("app:work", at="exit"))
    assert [ask(process, "work()") for _ in range(4)] == [DEFECT, "other", DEFECT, "ok"]
    assert ask(process, "done") == ["ok", "ok"]


def test_a_tap_gives_the_latest_result_and_every_one_becomes_a_secret(app):
    process = started(app, tap := Tap("app:work"), defects=0)
    ask(process, "[work('first-secret'), work(b'second-secret')] and 0")
    assert app.injector.tapped(tap) == "second-secret"
    ask(process, "work({'id': 'u1', 'tokens': ('never-asked-for', 123456789), 'set': {1}}) and 0")
    assert {secret.value for secret in app.events(Secret)} == {
        *("first-secret", "second-secret", "never-asked-for", "123456789")
    }
    assert not app.events(Caution)


def test_a_tap_sees_only_what_the_caller_gets(app):
    faults = [Fault("app:work", Return("stand-in-value")), Fault("app:work", at="exit")]
    process = started(app, tap := Tap("app:work"), *faults)
    assert [ask(process, "work('never-returned')") for _ in range(2)] == ["stand-in-value", DEFECT]
    assert app.injector.tapped(tap) == "stand-in-value"


def test_a_tap_on_a_coroutine_gives_the_awaited_result(app):
    injector = app.aim(tap := Tap("async_app:work"))
    app.run("{python} async_app.py work")
    assert injector.tapped(tap) == "ok"
    assert "under 8 characters" in app.events(Caution)[0].message


def test_a_tap_that_sees_nothing_says_why(app):
    ask(started(app, tap := Tap("app:work")), "0")
    with pytest.raises(ProofkitError, match="saw no result within 0 s: The app loaded app, but did not call work"):
        app.injector.tapped(tap, timeout=0)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda injector: injector.arm(Fault("app:guarded")), "not one of the proof's"),
        (lambda injector: injector.fired("app:work"), "must be a proofkit.Fault"),
        (lambda injector: injector.release(None), "must be a proofkit.Fault"),
        (lambda injector: injector.release(Fault("app:work")), "frees a Hold, but this fault has Raise"),
        (lambda injector: injector.wait_fired(times=-1), "whole number"),
        (lambda injector: injector.wait_fired(timeout="1"), "seconds"),
        (lambda injector: injector.tapped(Tap("app:work")), "not one of the proof's"),
        (lambda injector: injector.tapped([]), "must be a proofkit.Tap"),
    ],
)
def test_misuse_is_refused_even_in_a_control(cell, misuse, words):
    cell.write({"app.py": APP})
    with pytest.raises(UsageError, match=words):
        misuse(cell.aim("app:work", defects=0))

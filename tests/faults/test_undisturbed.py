"""Apart from the declared effect, the app behaves under the hook as it does without it, and its tools keep working."""

import json
import time

import pytest

from proofkit._scenario.fault import Fault, Tap
from proofkit.effects import Delay
from tests.faults.cell import DEFECT
from tests.faults.test_calls import described

SLOT = """
    import attempts, gc, os, traceback
    gc.disable()
    taken = []

    class Slot:
        def __init__(self): taken.append(1)
        def __del__(self): taken.pop()
        def __fspath__(self): return "."

    def send(slot):
        return slot

    def deliver():
        slot = Slot()
        os.listdir(send(slot))

    try:
        deliver()
    except RuntimeError as error:
        frames = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
        context = error.__context__
    attempts.show(lambda: taken, lambda: frames, lambda: context)
"""
PRICES = """
    def fetch(item: str = "tea") -> str:
        assert item != "nothing"
        return "ok"
"""


@pytest.mark.parametrize("at", ["entry", "exit"])
@pytest.mark.parametrize(("target", "innermost"), [("app:send", ["send"]), ("os:listdir", [])])
def test_an_injected_error_has_only_the_apps_frames_and_frees_them_when_caught(python_app, target, innermost, at):
    python_app.write({"app.py": SLOT})
    python_app.aim(Fault(target, at=at))
    taken, frames, context = python_app.run()
    assert (taken, frames[: 2 + len(innermost)], context) == ([], ["<module>", "deliver", *innermost], None)
    assert len(frames) == 2 + len(innermost) or python_app.version < (3, 11)


def test_the_hook_uses_no_mock_and_a_delay_is_real(python_app):
    app = """
        import asyncio, attempts, contextlib, os, time
        from unittest import mock
        clock = time.perf_counter
        names = "builtins.open time.time time.sleep asyncio.sleep os.path.exists os.path.realpath os.path.islink"
        names += " os.open os.write os.close os.lseek os.stat os.urandom os.getcwd os.replace"
        loop = asyncio.new_event_loop()
        with contextlib.ExitStack() as stack:
            mocks = [stack.enter_context(mock.patch(name)) for name in names.split()]
            import library
            began = clock()
            results = [attempts.attempt(library.work) for _ in range(600)]
            loop.run_until_complete(library.later())
            waited = clock() - began
        loop.close()
        attempts.show(lambda: results[:2], lambda: [each._mock_name for each in mocks if each.called], lambda: waited)
    """
    python_app.write({"app.py": app, "library.py": "def work(): return 'ok'\nasync def later(): pass"})
    delays = [Fault(f"library:{name}", Delay(0.1)) for name in ("work", "later")]
    python_app.aim(*delays, "library:work", Tap("library:work"))
    results, used, waited = python_app.run()
    assert (results, used, waited >= 0.2, python_app.breakages) == ([DEFECT, "ok"], [], True, [])


def test_frozen_clocks_and_a_fake_file_system_do_not_reach_the_count(cell):
    app = """
        import attempts, freezegun, os, time_machine
        from pyfakefs.fake_filesystem_unittest import Patcher
        def work(): return "ok"
        results = []
        for tool in (freezegun.freeze_time("2001-01-01"), time_machine.travel(0), Patcher()):
            with tool:
                results += [attempts.attempt(work), attempts.attempt(lambda: os.listdir("/"))]
        attempts.show(lambda: results[::2], lambda: results[-1])
    """
    cell.write({"app.py": app})
    cell.aim(Fault("app.py:work", times="all"))
    began = time.time()
    assert cell.run() == [[DEFECT] * 3, ["tmp"]]
    assert [began < call["time"] < time.time() for call in described(cell)] == [True] * 3


def test_a_delay_under_gevent_lets_other_greenlets_run(cell):
    app = """
        from gevent import monkey; monkey.patch_all()
        import attempts, gevent
        order = []
        def work(): order.append("slow")
        gevent.joinall([gevent.spawn(work), gevent.spawn(order.append, "other")])
        attempts.show(lambda: order)
    """
    cell.write({"app.py": app})
    cell.aim(Fault("app.py:work", Delay(0.05)))
    assert cell.run() == [["other", "slow"]]


def test_the_hook_holds_no_descriptor_and_survives_the_recursion_limit_and_shutdown(python_app):
    library = """
        import os
        def work(): pass
        def descend(): work(), descend()
        class Last:
            def __del__(self, work=work, getpid=os.getpid): work(), getpid()
        last = Last()
    """
    app = """
        import attempts, library, os
        attempts.show(*[lambda: attempts.attempt(library.descend)[:14]] * 2, lambda: os.listdir("/dev/fd"))
    """
    python_app.write({"app.py": app, "library.py": library})
    python_app.aim("library:work", Fault("library:work", at="exit"), "os:getpid", defects=0)
    assert (python_app.run(), python_app.breakages) == (json.loads(python_app.plain().stdout), [])


def test_a_failed_import_has_the_traceback_and_the_warning_that_it_always_has(python_app):
    library = "import warnings; warnings.warn('old', stacklevel=2)\nimport broken"
    python_app.write({"app.py": "import library", "library.py": library, "broken.py": "(", "other.py": "def f(): 0"})
    python_app.aim("other:f")
    assert python_app.start().communicate()[1] == python_app.plain().stderr


@pytest.mark.parametrize(
    "setup",
    [
        "import typeguard; typeguard.install_import_hook('shop')",
        "import beartype.claw; beartype.claw.beartype_package('shop')",
        "import typeguard, shop.prices as prices; prices.fetch = typeguard.typechecked(prices.fetch)",
    ],
    ids=["typeguard", "beartype", "typechecked"],
)
def test_type_checks_and_faults_apply_together_and_leave_no_patched_cache(cell, setup):
    app = f"{setup}\nimport attempts\nfrom shop.prices import fetch\nattempts.show(fetch, fetch, lambda: fetch(7))"
    cell.write({"app.py": app, "shop/__init__.py": "", "shop/prices.py": PRICES})
    cell.aim("shop.prices:fetch")
    cold, plain = cell.run(), json.loads(cell.plain().stdout)
    cell.injector.arm()
    assert cold[:2] == cell.run()[:2] == [DEFECT, "ok"]
    assert (plain[:2], cold[2].split(":")[0]) == (["ok", "ok"], plain[2].split(":")[0])
    assert (cold[2] != "ok", cell.tally.hook_missing) == (True, None)


def test_pytest_still_explains_assertions_in_a_module_with_a_fault_whatever_it_has_cached(cell):
    test = "import prices\ndef test_it():\n    prices.fetch()\ndef test_assertion():\n    prices.fetch('nothing')"
    cell.write({"prices.py": PRICES, "conftest.py": "pytest_plugins = ['prices']", "test_it.py": test})
    cell.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    injector, command = cell.aim("prices:fetch"), "{python} -m pytest"
    cold, plain = cell.start(command).communicate()[0], cell.plain(command).stdout
    injector.arm()
    for output in (cold, cell.start(command).communicate()[0]):
        assert (DEFECT in output, "assert 'nothing' != 'nothing'" in output) == (True, True)
    assert ("1 failed, 1 passed" in plain, cell.tally.hook_missing) == (True, None)


@pytest.mark.parametrize("program", ["app.py", "-m app"])
def test_coverage_measures_a_script_with_a_fault(cell, program):
    cell.write({"app.py": PRICES + "    import attempts\n    attempts.show(fetch, fetch)\n"})
    cell.aim("app.py:fetch", Fault("builtins:open", times="all"))
    assert cell.run(f"{{python}} -m coverage run {program}") == [DEFECT, "ok"]
    assert cell.plain("{python} -m coverage report --include=app.py --format=total").stdout == "100\n"


def test_a_launcher_with_a_sitecustomize_of_its_own_keeps_both(python_app):
    launcher = """
        import os, sys
        os.environ["PYTHONPATH"] = os.path.abspath("agent") + ":" + os.environ["PYTHONPATH"]
        os.execl(sys.executable, sys.executable, "app.py")
    """
    app = PRICES + "    import attempts\n    attempts.show(fetch, lambda: traced)\n"
    python_app.write({"launch.py": launcher, "app.py": app, "agent/sitecustomize.py": "__builtins__['traced'] = True"})
    python_app.aim("app.py:fetch")
    assert (python_app.run("{python} launch.py"), python_app.tally.hook_missing) == ([DEFECT, True], None)

"""A fault that cannot fire says why."""

import zipfile

import pytest

from proofkit._evidence.events import Caution
from proofkit._faults.python.runtime import HOOK, PythonRuntime
from proofkit._scenario.fault import Fault
from proofkit._scenario.target import Link
from proofkit.effects import Reset
from tests.faults.cell import DEFECT, ask
from tests.support.repos import write_files

APP = """
    import attempts

    def work():
        return "ok"

    if __name__ == "__main__":
        attempts.serve(globals())
"""
LAUNCHER = """
    import subprocess, sys
    import app
    subprocess.run([sys.executable, "-E", "app.py"])
"""


@pytest.fixture
def app(python_app):
    python_app.write({"app.py": APP})
    return python_app


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("{python} -E app.py", "with -E"),
        ("python3 -uS app.py", "with -S"),
        (
            ["{python}", "-I", "-c", "import sys, runpy; sys.path += '.'; runpy.run_path('app.py', {}, '__main__')"],
            "-I",
        ),
        (["sh", "-c", "exec {python} -E app.py"], "with -E"),
        ("env -i {python} app.py", "cleared environment. Pass on PYTHONPATH and PROOFKIT_LAUNCH"),
        ("env PYTHONPATH=src {python} app.py", "PYTHONPATH was overwritten"),
        (["sh", "-c", "PYTHONPATH=extras:$PYTHONPATH exec {python} app.py"], "extras/sitecustomize.py hides"),
    ],
)
def test_a_server_that_loses_the_hook_is_given_the_cause_and_the_remedy(app, command, words):
    app.write({"extras/sitecustomize.py": ""})
    injector, process = app.aim("app:work"), app.start(command, ready=False)
    assert ask(process, "work()") == "ok"
    injector.ready("app", [process.pid])
    assert words in app.tally.hook_missing
    assert app.watch.runtimes == ()


def test_a_hooked_parent_does_not_cover_for_a_child_without_the_hook(app):
    app.write({"launcher.py": LAUNCHER})
    app.aim("app:work")
    assert app.start("{python} launcher.py").communicate("work()\n")[0] == '"ok"\n'
    assert "with -E" in app.tally.hook_missing


def test_a_process_without_the_hook_is_only_a_caution_once_the_fault_has_fired_elsewhere(app):
    app.aim("app:work")
    assert [ask(app.start(command), "work()") for command in ("{python} app.py", "{python} -E app.py")] == [
        DEFECT,
        "ok",
    ]
    assert app.tally.hook_missing is None
    assert "may have gone uncounted in app: Python ran with -E" in app.events(Caution)[0].message


def test_a_server_in_another_language_is_named(cell):
    cell.write({"app.py": APP})
    cell.aim("app:work")
    cell.start("true").wait()
    assert cell.tally.hook_missing.startswith("no Python process of app had proofkit's hook. ")


@pytest.mark.parametrize(
    "loading",
    [
        "exec(compile(open('app.py').read(), 'app.py', 'exec'), {'__name__': 'app'})",
        "import sys; sys.path.insert(0, 'app.zip'); import app",
    ],
    ids=["exec", "a zip file"],
)
def test_a_file_that_ran_unpatched_is_reported_even_if_the_fault_fired_elsewhere(app, loading):
    app.write({"other.py": loading})
    with zipfile.ZipFile(app.checkout / "app.zip", "w") as archive:
        archive.write(app.checkout / "app.py", "app.py")
    app.aim("app:work")
    assert (ask(app.start(), "work()"), app.start("{python} other.py").wait()) == (DEFECT, 0)
    assert "ran without the patch" in app.tally.hook_missing


def test_generated_code_under_the_files_name_is_no_alarm(app):
    app.aim("app:work")
    assert ask(app.start(), "exec(compile('def other(): pass', __file__, 'exec')) or work()") == DEFECT
    assert app.tally.hook_missing is None


def test_a_misspelt_function_that_only_the_app_can_see_gets_near_matches(app, tmp_path):
    write_files(tmp_path, {"elsewhere/words.py": "from shlex import quote"})
    app.aim("words:qoute")
    ask(app.start(PYTHONPATH=str(tmp_path / "elsewhere")), "__import__('words').quote('x')")
    assert app.tally.hook_missing is None
    assert app.tally.hint.startswith("There is no function qoute in ")
    assert app.tally.hint.endswith("words.py. Did you mean quote?")


@pytest.mark.parametrize(("target", "near"), [("apps:other", "app"), ("shlexx:quote", "shlex")])
def test_a_module_that_was_never_loaded_gets_near_matches(cell, target, near):
    cell.write({"app.py": APP})
    cell.aim(target)
    ask(cell.start(), "0")
    assert cell.tally.hint.startswith(f"No process of app loaded {target.partition(':')[0]}. Did you mean {near}")


@pytest.mark.parametrize(("name", "advice"), [("locl", "Did you mean local?"), ("worker", "It has local.")])
def test_a_server_that_was_never_started_is_named(cell, name, advice):
    cell.write({"app.py": APP})
    cell.aim(Fault("app:work", server=name))
    assert ask(cell.start(server="local"), "work()") == "ok"
    assert cell.tally.hook_missing == f"the scenario never started a server named {name!r}. {advice}"


def test_a_command_without_faults_is_not_reached_and_the_reason_says_so(cell):
    cell.write({"app.py": APP})
    cell.aim("app:work")
    cell.programs.command(["{python}", "-c", "import app; app.work()"])
    assert "no command with faults=True" in cell.tally.hook_missing


def test_a_link_that_was_never_made_is_named(cell):
    cell.aim(Fault(Link("remot"), Reset())).link("remote", "http://127.0.0.1:1")
    assert cell.tally.hint.startswith("The scenario never made a link named 'remot'. Did you mean remote?")


@pytest.mark.parametrize(
    ("command", "loses"),
    [
        ("python -sE x", True),
        ("/usr/bin/python3.14t -W error -I x", True),
        ("python --check-hash-based-pycs always -E x", True),
        ("python -X importtime x -I", False),
        ("python -Wignore::ImportWarning x", False),
        ("python -m pip -I", False),
        ("python -uc -E", False),
        ("python - -E", False),
        ("ipython -I", False),
        ("", False),
    ],
)
def test_only_the_interpreters_own_options_lose_the_hook(command, loses):
    env = {"PYTHONPATH": str(HOOK), "PROOFKIT_LAUNCH": "launch"}
    assert bool(PythonRuntime().loses_hook(command.split(), env)) == loses

"""The fault reaches an app however it is started, and the app starts as it would have."""

import itertools
import json
import os
import re
import subprocess
import textwrap

import pytest

from proofkit._evidence.journal import Journal
from proofkit._scenario.fault import Fault
from proofkit.effects import Raise, Return
from tests.faults.cell import DEFECT, Cell, version_of
from tests.support.repos import write_files

WORK = """
    import attempts

    def work():
        return "ok"

    def main():
        attempts.show(work, work)

    if __name__ == "__main__":
        main()
"""


@pytest.fixture
def app(python_app):
    python_app.write({"app.py": WORK})
    return python_app


@pytest.mark.parametrize("target", ["app:work", "app.py:work"])
@pytest.mark.parametrize(
    "command",
    [
        "{python} app.py",
        "{python} -u -X dev -W error ./app.py",
        "{python} -OO -m app",
        ["{python}", "-c", "import app; app.main()"],
        ["{python}", "-c", "import runpy; runpy.run_path('app.py', run_name='__main__')"],
        ["sh", "-c", "PYTHONPATH=src python3 app.py"],
    ],
    ids=["script", "options", "module", "import", "run_path", "overwritten PYTHONPATH"],
)
def test_the_fault_fires_however_python_is_started(app, command, target):
    app.aim(target)
    assert app.run(command) == [DEFECT, "ok"]
    assert (app.tally.hook_missing, app.watch.runtimes) == (None, (f"Python {version_of(app.python)}",))


def test_a_package_run_as_a_module_and_a_folder_run_as_a_script_take_faults(app):
    app.write({"service/__init__.py": "", "service/__main__.py": WORK})
    app.aim("service.__main__:work", defects=3)
    assert app.run("{python} -m service") == [DEFECT, DEFECT]
    assert app.run("{python} service", PYTHONPATH=".") == [DEFECT, "ok"]


def test_a_script_that_needs_imports_to_be_compiled_takes_faults(app):
    app.write({"app.py": f"# coding: cp1252\né = 1\n{textwrap.dedent(WORK)}".encode("cp1252")})
    app.aim("app.py:work")
    assert app.run() == [DEFECT, "ok"]


def test_a_script_behind_a_symbolic_link_takes_faults(app):
    (app.checkout / "bin").mkdir()
    (app.checkout / "bin/serve").symlink_to("../app.py")
    app.aim("app.py:work")
    assert app.run("{python} bin/serve") == [DEFECT, "ok"]


@pytest.mark.parametrize("env", [{}, {"PYTHONSAFEPATH": "1"}], ids=["usual", "safe path"])
def test_a_patched_script_sees_what_a_plain_one_sees(app, env):
    app.env |= env
    script = """
        \"\"\"Its docstring.\"\"\"
        import sys
        facts = [sorted(globals()), __name__, __file__, __spec__, __package__, __doc__, type(__loader__).__name__]
        import json
        def work(): pass
        paths = [[path for path in sys.path if "tools" in path], len(sys.path_hooks)]
        print(json.dumps([facts, sys.argv, paths, sys.modules["__main__"].work is work]))
    """
    app.write({"tools/app.py": script})
    app.aim("tools/app.py:work")
    assert app.run("{python} tools/app.py -x 1") == json.loads(app.plain("{python} tools/app.py -x 1").stdout)
    assert app.tally.hint == "The app loaded tools/app.py, but did not call work."


@pytest.mark.parametrize("ending", ["raise SystemExit(7)", "1 / 0", "raise KeyboardInterrupt", "def broken(:"])
def test_a_patched_script_ends_as_a_plain_one_does(app, ending):
    script = f"""
        import atexit, threading
        def work(): pass
        atexit.register(print, "at exit")
        threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
        {ending}
    """
    app.write({"app.py": script})
    app.aim("app.py:work")
    process, plain = app.start(), app.plain()
    out, err = process.communicate()
    assert (process.returncode, out) == (plain.returncode, plain.stdout)
    assert re.findall(r"(?m)^\w+", err)[-1:] == re.findall(r"(?m)^\w+", plain.stderr)[-1:]
    assert "_proofkit_hook" not in err or app.version < (3, 11)


@pytest.mark.parametrize("warm", [True, False])
def test_no_pyc_skips_the_fault_or_keeps_it(app, warm):
    command = ["{python}", "-c", "import app; app.main()"]
    if warm:
        app.plain(command)
        assert list(app.checkout.glob("__pycache__/app.*.pyc"))
    app.aim("app:work", defects=2)
    assert app.run(command) == [DEFECT, DEFECT]
    assert app.run(command) == ["ok", "ok"]
    assert json.loads(app.plain(command).stdout) == ["ok", "ok"]


def test_patched_code_is_reused_only_while_nothing_that_it_came_from_has_changed(app, tmp_path, loop, monkeypatch):
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(tmp_path / "cache"))
    cells = itertools.count()

    def outcome(fault, source=WORK):
        with Cell(app.python, tmp_path, Journal.begin(tmp_path / f"cell-{next(cells)}"), loop) as cell:
            cell.write({"app.py": source})
            cell.aim(fault)
            return cell.run()

    assert outcome("app:work") == [DEFECT, "ok"]
    [entry] = (tmp_path / "cache/python").iterdir()
    made = entry.stat().st_ino
    assert outcome(Fault("app:work", Raise("KeyError", "k"), skip=1)) == ["ok", "KeyError: 'k'"]
    assert (list(entry.parent.iterdir()), entry.stat().st_ino) == ([entry], made)
    entry.write_bytes(entry.read_bytes()[:50])
    assert outcome("app:work") == [DEFECT, "ok"]
    assert outcome("app:work", WORK.replace('"ok"', '"OK"')) == [DEFECT, "OK"]
    assert outcome(Fault("app:work", Return(1))) == [1, "ok"]
    assert outcome(Fault("app:work", when="False")) == ["ok", "ok"]
    monkeypatch.setenv("PROOFKIT_CACHE_DIR", str(entry))
    assert outcome("app:work") == [DEFECT, "ok"]


def test_compiling_the_target_under_the_hook_leaves_a_clean_pyc(app):
    app.aim("app:work")
    assert app.start("{python} -m compileall -q app.py").wait() == 0
    assert json.loads(app.plain("{python} -m app").stdout) == ["ok", "ok"]


def test_the_apps_own_sitecustomize_still_runs_and_is_the_one_imported(app):
    files = {"extras/sitecustomize.py": "import builtins; builtins.mark = name = 'theirs'"}
    app.write(files | {"app.py": WORK.replace('"ok"', 'mark + __import__("sitecustomize").name')})
    app.aim("app:work")
    assert app.run(PYTHONPATH="extras") == [DEFECT, "theirstheirs"]


def test_files_named_like_standard_modules_do_not_disturb_the_hook(app):
    namesakes = {
        f"{name}.py": "raise SystemExit('namesake')" for name in ("json", "ast", "re", "mmap", "random", "token")
    }
    library = "def work(): pass"
    script = "import library\ntry: library.work()\nexcept RuntimeError: print(1)"
    app.write(namesakes | {"library.py": library, "app.py": script})
    app.aim("library:work")
    assert app.run() == 1


@pytest.fixture
def environment(app):
    """The site-packages of a virtual environment in the checkout, which has no proofkit."""
    subprocess.run([app.python, "-m", "venv", "--without-pip", app.checkout / ".venv"], check=True)
    app.python = str(app.checkout / ".venv/bin/python")
    return next(app.checkout.glob(".venv/lib/python*/site-packages"))


@pytest.mark.parametrize("target", ["dependency.core:work", "dependency/core.py:work"])
def test_a_dependency_in_the_builds_environment_takes_faults(app, environment, target):
    write_files(environment, {"dependency/__init__.py": "", "dependency/core.py": WORK})
    app.aim(target)
    assert app.run("{python} -m dependency.core") == [DEFECT, "ok"]


def test_a_module_is_patched_where_the_build_installed_it(app, environment):
    for folder in (environment, app.checkout / "src"):
        write_files(folder, {"shop/__init__.py": "", "shop/core.py": WORK})
    app.aim("shop.core:work")
    assert app.run("{python} -m shop.core") == [DEFECT, "ok"]
    assert app.watch.foreign == ()


def test_a_path_to_a_file_that_the_build_copied_is_explained(app, environment):
    for folder in (environment, app.checkout / "src"):
        write_files(folder, {"shop/__init__.py": "", "shop/core.py": WORK})
    app.aim("src/shop/core.py:work")
    assert app.run("{python} -m shop.core") == ["ok", "ok"]
    assert re.match(r"No process of app loaded src/shop/core.py\..* name the target by its module", app.tally.hint)


def test_the_standard_library_takes_faults(app):
    app.write({"app.py": "import attempts, shlex; attempts.show(*[lambda: shlex.quote('ok')] * 2)"})
    app.aim("shlex:quote")
    assert app.run() == [DEFECT, "ok"]


def test_the_shim_gets_past_a_version_manager_that_searches_the_path(app, tmp_path):
    manager = tmp_path / "manager"
    without_itself = f"${{PATH%%{manager}:*}}${{PATH#*{manager}:}}"
    write_files(manager, {"python3": f'#!/bin/sh\nexec "$(PATH={without_itself} command -v python3)" "$@"'})
    (manager / "python3").chmod(0o700)
    app.aim("app:work")
    assert app.run("python3 app.py", PATH=f"{manager}{os.pathsep}{app.env['PATH']}") == [DEFECT, "ok"]

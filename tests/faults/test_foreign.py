"""A side that runs the repository's source from somewhere else is caught, with or without a fault."""

import json
import shutil
import subprocess

import pytest

from proofkit._evidence.events import HookedProgram
from tests.faults.cell import DEFECT
from tests.support.repos import write_files

SHOP = {"shop/__init__.py": "", "shop/core.py": "def work(): return 'ok'"}
MAIN = "import attempts, shop.core; attempts.show(shop.core.work)"


@pytest.fixture
def app(python_app):
    python_app.write({"app.py": MAIN})
    write_files(python_app.checkout / "src", SHOP)
    write_files(python_app.repository / "src", SHOP)
    return python_app


@pytest.fixture
def shared(app):
    """The site-packages of an environment that the user keeps in the repository."""
    subprocess.run([app.python, "-m", "venv", "--without-pip", app.repository / ".venv"], check=True)
    app.python = str(app.repository / ".venv/bin/python")
    return next(app.repository.glob(".venv/lib/python*/site-packages"))


@pytest.mark.parametrize("faults", [[], ["shop.core:work"]], ids=["no fault", "a fault"])
def test_an_editable_install_of_the_working_tree_is_foreign(app, shared, faults):
    (shared / "__editable__.shop.pth").write_text(f"{app.repository}/src\n")
    app.aim(*faults)
    app.run()
    assert app.watch.foreign == ("src/shop/__init__.py", "src/shop/core.py")


def test_one_module_that_only_the_other_side_has_is_foreign_also_from_a_warm_pyc(app):
    write_files(app.repository, {"new.py": ""})
    app.write({"app.py": f"import new\n{MAIN}"})
    app.env["PYTHONPATH"] = f"src:{app.repository}"
    app.plain()
    app.aim("shop.core:work")
    assert (app.run(), app.watch.foreign) == ([DEFECT], ("new.py",))


def test_a_script_or_a_symbolic_link_into_the_working_tree_is_foreign(app):
    write_files(app.repository, {"serve.py": "import linked; print(0)"})
    (app.checkout / "linked.py").symlink_to(app.repository / "src/shop/core.py")
    app.aim()
    app.run(["{python}", str(app.repository / "serve.py")], PYTHONPATH=".")
    assert app.watch.foreign == ("serve.py", "src/shop/core.py")


def test_a_compiled_extension_from_the_working_tree_is_foreign(app):
    origin = app.plain(["{python}", "-c", "import _csv; print(_csv.__file__)"]).stdout.strip()
    if not origin:
        pytest.skip("this Python has _csv built in")
    name = shutil.copy(origin, app.repository).rpartition("/")[2]
    app.aim()
    app.run(["{python}", "-c", "import _csv; print(0)"], PYTHONPATH=str(app.repository))
    assert app.watch.foreign == (name,)


def test_a_copy_that_pip_made_of_the_working_tree_is_foreign(app, shared):
    origin = json.dumps({"url": app.repository.as_uri(), "dir_info": {}})
    record = {"shop-1.dist-info/direct_url.json": origin, "shop-1.dist-info/RECORD": "shop/__init__.py,,\n"}
    write_files(shared, SHOP | record)
    app.aim()
    app.run()
    assert app.watch.foreign == ("shop/__init__.py",)


def test_a_target_that_ran_from_a_released_copy_and_not_from_the_checkout_is_foreign(app, shared):
    write_files(shared, SHOP)
    app.aim("shop.core:work")
    assert (app.run(), app.watch.foreign) == ([DEFECT], ("src/shop/core.py",))


def test_dependencies_console_scripts_and_the_scenarios_own_files_are_not_foreign(app, shared):
    write_files(shared, {"dependency.py": ""})
    script = "import dependency, proof, shop.core; print(0)"
    write_files(app.repository, {"proof.py": "", ".venv/bin/serve": script})
    app.aim()
    app.run(["{python}", str(app.repository / ".venv/bin/serve")], PYTHONPATH=f"src:{app.repository}")
    assert app.watch.foreign == ()
    assert app.watch.runtimes


def test_a_checkout_inside_the_repository_is_its_own(app):
    app.checkout = app.checkout.rename(app.repository / "worktree")
    app.aim()
    app.run(PYTHONPATH="src")
    assert app.watch.foreign == ()


def test_a_command_that_takes_faults_is_watched_too(app):
    app.aim()
    app.run(server=None, PYTHONPATH="src")
    app.run("python3 app.py", server=None, PYTHONPATH=str(app.repository / "src"))
    assert [(watch.server, len(watch.foreign)) for watch in app.events(HookedProgram)] == [("the command python3", 2)]

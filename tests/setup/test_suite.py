"""`init` runs the tests that it guessed, and saves only what works."""

import json

import pytest

from proofkit._scenario.settings import Settings, read_settings
from proofkit._setup.suite import Attempt, best_attempt
from tests.support.cli import proofkit
from tests.support.repos import git, make_repo, write_files
from tests.support.tools import tool

UNITTEST = """
    import unittest

    class Prices(unittest.TestCase):
        def test_green(self): pass
        def test_red(self): self.fail("out of date")
"""
PYPROJECT = "# ours\r\n[tool.black]\r\nline-length=100"


def test_a_suite_with_red_tests_is_saved_beside_an_untouched_pyproject(tmp_path):
    files = {"tests/test_a.py": UNITTEST, "tests/test_b.py": "1 / 0", "pyproject.toml": PYPROJECT.encode()}
    repo = make_repo(tmp_path / "repo", files, {})

    done = proofkit("init", cwd=repo / "tests", expect=0)

    assert "1 test passed" in done.stdout
    assert "the 2 tests that failed" in done.stderr
    assert read_settings(repo).tests == ("{python}", "-m", "unittest", "discover", "-s", "tests")
    assert git(repo, "status", "--porcelain", "--ignored") == "?? proofkit.toml"


def test_workspaces_are_built_once_their_tests_turn_out_to_need_it(tmp_path):
    tool("npm")
    scripts = {"test": "node --test"}
    test = 'require("node:test")("runs", () => {}); require("%s");'
    files = {
        "package.json": json.dumps({"workspaces": ["core", "web"]}),
        "core/package.json": json.dumps(
            {"name": "core", "main": "out.js", "scripts": scripts | {"build": "touch out.js"}}
        ),
        "core/a.test.js": test % "node:fs",
        "web/package.json": json.dumps({"name": "web", "scripts": scripts}),
        "web/a.test.js": test % "core",
        "tools/setup.py": "",
        "tools/test_a.py": "",
    }
    repo = make_repo(tmp_path / "repo", files, {})

    done = proofkit("init", cwd=repo, env={"npm_config_offline": "true", "npm_config_audit": "false"}, expect=0)

    assert "2 tests passed" in done.stdout
    assert "No test ran from tools." in done.stderr
    assert read_settings(repo).build == (("npm", "install"), ("npm", "run", "build", "--workspaces", "--if-present"))


def test_a_suite_that_cannot_run_leads_with_the_cause_and_saves_nothing(tmp_path):
    needs_env = "import unittest\nopen('.env')\nclass Case(unittest.TestCase):\n    def test_a(self): pass"
    repo = make_repo(tmp_path / "repo", {"test_a.py": needs_env, "pyproject.toml": "[tool.proofkit]\ninclude = []"}, {})
    write_files(repo, {".env": ""})
    compiler = """sh -c 'echo "error: libpq-fe.h is missing"; echo See above.; exit 1'"""

    unbuilt = proofkit("init", "--build", compiler, cwd=repo, expect=4).stderr
    unloaded = proofkit("init", cwd=repo, expect=4).stderr
    mended = proofkit("init", "--copy", ".env", cwd=repo, expect=0).stderr

    assert "Error: error: libpq-fe.h is missing\nThe project could not be built" in unbuilt
    assert "Error: FileNotFoundError: [Errno 2] No such file or directory: '.env'" in unloaded
    assert "add --copy .env" in unloaded
    assert 'among the settings in pyproject.toml:\ntests = "{python} -m unittest"\ncopy = [".env"]' in mended
    assert git(repo, "status", "--porcelain") == "?? .env"


def attempt(settings=None, *, built=True, passed=0, failed=None, problem="", output=""):
    return Attempt(settings=settings, built=built, passed=passed, failed=failed or {}, problem=problem, output=output)


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (
            "    | Traceback (most recent call last):\n    | AttributeError: no cython_sources\n\nNote: see above.",
            "AttributeError: no cython_sources",
        ),
        (
            "ERROR: No matching distribution found for shop\n[notice] A new release of pip is available",
            "ERROR: No matching distribution found for shop",
        ),
        (
            "npm error code EUSAGE\nnpm error\nnpm error `npm ci` needs a lock file\nnpm error A complete log",
            "npm error `npm ci` needs a lock file",
        ),
        (
            "\u2009ERR_PNPM_OUTDATED_LOCKFILE Cannot install\n\nNote that in CI",
            "ERR_PNPM_OUTDATED_LOCKFILE Cannot install",
        ),
        ("a.ts(1,2): error TS2769: No overload\nnpm error command failed", "a.ts(1,2): error TS2769: No overload"),
        ("Downloading", "It exited with code 1."),
    ],
)
def test_the_cause_is_the_installers_own_complaint(output, cause):
    assert attempt(built=False, problem="It exited with code 1.", output=output).cause == cause


def test_a_wider_guess_is_tried_only_if_it_can_help_and_kept_only_if_it_does():
    lean, wide = Settings(build=(("a",),)), Settings(build=(("a",), ("b",)))

    def outcome(first, second):
        tried = []

        def run(settings):
            tried.append(settings)
            return attempt(settings, **(first if settings is lean else second))

        return best_attempt([lean, wide], run).settings, len(tried)

    lacking = {"passed": 3, "failed": {"test_a": "ModuleNotFoundError: No module named 'yaml'"}}
    assert outcome({"passed": 3, "failed": {"test_a": "assert 1 == 2"}}, {}) == (lean, 1)
    assert outcome({"built": False}, {}) == (lean, 1)
    assert outcome(lacking, {"passed": 4}) == (wide, 2)
    assert outcome(lacking, lacking) == outcome(lacking, {"built": False}) == (lean, 2)


def test_tests_find_the_programs_of_the_checkouts_own_environment(tmp_path):
    starts = "import subprocess, unittest\nclass Case(unittest.TestCase):\n    def test_a(self): subprocess.run('shop')"
    repo = make_repo(tmp_path / "repo", {"api/test_a.py": starts}, {})
    build = ["--build={python} -m venv --without-pip api/.venv", "--build=cp /bin/true api/.venv/bin/shop"]

    done = proofkit("init", *build, "--tests=env -C api .venv/bin/python -m unittest", cwd=repo, expect=0)

    assert "1 test passed" in done.stdout

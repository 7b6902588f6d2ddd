"""What `init` guesses from a project's files. test_suite.py runs some of these."""

import json
import platform
import shlex

import pytest

from proofkit import UsageError
from proofkit._scenario.command import spelt
from proofkit._scenario.settings import Settings, read_settings
from proofkit._setup import files, node_project, suite
from proofkit._setup.checkout import Checkout
from proofkit._setup.python_version import Wanted
from tests.ci.workflows import PLACEHOLDER, lint
from tests.support.docs import examples
from tests.support.repos import write_files

PROJECT = '[project]\nname = "shop"\nversion = "1"\n'
POETRY = '[tool.poetry]\nname = "shop"\n[tool.poetry.dependencies]\npython = "^3.9"\n'
PYTEST = {"tests/test_a.py": "def test_a(): pass"}
UNITTEST = "import unittest\nclass Case(unittest.TestCase):\n    def test_a(self): pass"
VENV, PIP = "{python} -m venv .venv", ".venv/bin/pip install"
IN_VENV = "env VIRTUAL_ENV={checkout}/.venv"


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """Puts programs on an otherwise bare PATH, as shell scripts."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "env").symlink_to("/usr/bin/env")
    monkeypatch.setenv("PATH", str(folder))

    def add(*names, script=""):
        for name in names:
            (folder / name).write_text(f"#!/bin/sh\n{script}")
            (folder / name).chmod(0o755)

    return add


@pytest.fixture
def guessed(tmp_path, on_path):
    """Each guess as its build commands followed by its test command."""

    def guess(tree):
        tree = {name: json.dumps(each) if isinstance(each, dict) else each for name, each in tree.items()}
        write_files(tmp_path / "project", tree)
        found = suite.guesses(Checkout(tmp_path / "project", tree))
        return [[*map(spelt, each.build), spelt(each.tests)] for each in found]

    return guess


@pytest.mark.parametrize(
    ("tree", "build"),
    [
        ({}, [VENV, f"{PIP} pytest"]),
        (
            {"pyproject.toml": PROJECT + '[project.optional-dependencies]\ntests = ["pytest"]\ndocs = ["sphinx"]'},
            [VENV, f"{PIP} -e '.[tests]'"],
        ),
        (
            {"pyproject.toml": PROJECT + '[dependency-groups]\nqa = ["pytest"]\ndev = ["pytest", "ruff"]'},
            [VENV, f"{PIP} 'pip>=25.1'", f"{PIP} --group qa -e ."],
        ),
        (
            {"pyproject.toml": PROJECT + '[dependency-groups]\ntesting = ["pytest"]', "uv.lock": ""},
            ["uv sync --frozen --group testing"],
        ),
        (
            {"pyproject.toml": PROJECT + "[tool.uv.workspace]\nmembers = []", "uv.lock": "", "requirements.txt": ""},
            ["uv sync --frozen --all-packages", "uv pip install --python .venv pytest"],
        ),
        (
            {"pyproject.toml": PROJECT + 'dependencies = ["pytest"]', "web/a.py": "", "jobs/a.py": ""},
            ["uv sync"],
        ),
        (
            {"pyproject.toml": POETRY + '[tool.poetry.group.test.dependencies]\npytest = "*"', "shop/a.py": ""},
            [VENV, f"{IN_VENV} poetry install --no-interaction --with test"],
        ),
        (
            {"pyproject.toml": POETRY + '[tool.poetry.dev-dependencies]\npytest = "*"'},
            [VENV, f"{IN_VENV} poetry install --no-interaction --with dev --no-root"],
        ),
        (
            {"requirements.txt": "flask", "requirements-dev.txt": "pytest==8", "requirements-docs.txt": "pytest"},
            [VENV, f"{PIP} -r requirements.txt -r requirements-dev.txt"],
        ),
        (
            {"requirements/base.txt": "", "requirements/test.txt": "pytest", "requirements/prod.txt": ""},
            [VENV, f"{PIP} -r requirements/base.txt -r requirements/test.txt"],
        ),
        (
            {"setup.py": "setup(extras_require={'test': ['pytest', 'mock']})"},
            [VENV, f"{PIP} -e '.[test]'"],
        ),
        (
            {"setup.cfg": "[metadata]\nname = a\n[options.extras_require]\ntesting =\n  pytest"},
            [VENV, f"{PIP} -e '.[testing]'"],
        ),
        (
            {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  pytest\n  freezegun  # clocks\n  py39: mock"},
            [VENV, f"{PIP} pytest freezegun -e ."],
        ),
        (
            {"pyproject.toml": PROJECT + '[tool.tox.env_run_base]\ndeps = ["pytest>=8", "respx"]'},
            [VENV, f"{PIP} 'pytest>=8' respx -e ."],
        ),
        (
            {"setup.py": "", ".github/workflows/a.yml": "  pip install -U pip -r x.txt pytest 'mock>=4' a==${{ m.a }}"},
            [VENV, f"{PIP} pip pytest 'mock>=4' -e ."],
        ),
        (
            {"Pipfile": '[dev-packages]\npytest = "*"', "Pipfile.lock": ""},
            [VENV, f"{IN_VENV} pipenv sync --dev"],
        ),
        (
            {"Pipfile": "", "setup.py": ""},
            [VENV, f"{IN_VENV} pipenv install --skip-lock --dev", f"{PIP} pytest -e ."],
        ),
    ],
)
def test_a_python_build_has_the_tests_dependencies(guessed, on_path, tree, build):
    on_path("uv", "poetry", "pipenv")
    assert guessed(tree | PYTEST)[0] == [*build, ".venv/bin/python -m pytest"]


def test_a_second_guess_adds_the_optional_features(guessed):
    extras = '[project.optional-dependencies]\nyaml = ["pyyaml"]\ntest = ["pytest"]\ndocs = ["sphinx"]'
    assert [each[1] for each in guessed({"pyproject.toml": PROJECT + extras} | PYTEST)] == [
        f"{PIP} -e '.[test]'",
        f"{PIP} -e '.[test,yaml]'",
    ]


def test_condas_list_is_the_last_guess_and_never_goes_to_pip(guessed, on_path):
    tree = {"environment.yml": "dependencies:\n- gdal"} | PYTEST
    assert "gdal" not in str(without := guessed(tree))
    on_path("mamba")
    assert guessed(tree)[: len(without)] == without
    assert guessed(tree)[-1][0] == "mamba env create --yes --prefix ./.venv --file environment.yml"


ANY_NAME = ".venv/bin/python -m pytest -o 'python_files=test*.py *_test*.py'"
REUSABLE_APP = {"tests/settings.py": "INSTALLED_APPS = []", "tests/test_a.py": UNITTEST}


@pytest.mark.parametrize(
    ("tree", "command"),
    [
        ({"test_a.py": UNITTEST}, "{python} -m unittest"),
        ({"tests/test_a.py": UNITTEST}, "{python} -m unittest discover -s tests"),
        ({"shop/__init__.py": "", "shop/a_test.py": UNITTEST}, "{python} -m unittest discover -p '*_test*.py'"),
        ({"test_a.py": UNITTEST, "conftest.py": ""}, ".venv/bin/python -m pytest"),
        ({"manage.py": "django", "shop/tests.py": UNITTEST}, ".venv/bin/python manage.py test --noinput"),
        ({"src/manage.py": "django", "src/a/tests.py": ""}, ".venv/bin/python src/manage.py test --noinput src"),
        ({"manage.py": "django", "a/tests.py": "", "requirements.txt": "pytest-django"}, ANY_NAME),
        ({"tests.py": "import pytest"}, ANY_NAME),
        ({"tests/a_tests.py": "import pytest", "tests/tests_b.py": "", "tests/test_c.py": ""}, ANY_NAME),
        ({"tests.py": "", "pytest.ini": "[pytest]\npython_files = tests.py"}, ".venv/bin/python -m pytest"),
        ({"api/setup.py": "", "api/test_a.py": "import pytest"}, "env -C api .venv/bin/python -m pytest"),
        (REUSABLE_APP, "env DJANGO_SETTINGS_MODULE=tests.settings .venv/bin/python -m django test --noinput"),
        (REUSABLE_APP | {"conftest.py": ""}, "env DJANGO_SETTINGS_MODULE=tests.settings .venv/bin/python -m pytest"),
        (REUSABLE_APP | {"pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = a"}, ".venv/bin/python -m pytest"),
        ({"runtests.py": "import django", "tests/test_a.py": UNITTEST}, ".venv/bin/python runtests.py"),
        (
            PYTEST | {"tox.ini": "[testenv]\nsetenv =\n A = {toxinidir}/a\n B={env:B}\n py39: C=1\n PYTHONDEVMODE=1"},
            "env A=./a .venv/bin/python -m pytest",
        ),
        (
            PYTEST | {"pyproject.toml": '[tool.hatch.envs.default.env-vars]\nMODE = "test"'},
            "env MODE=test .venv/bin/python -m pytest",
        ),
    ],
)
def test_pythons_runner_is_the_projects(guessed, tree, command):
    assert guessed(tree)[0][-1] == command


@pytest.mark.parametrize(
    ("root", "collects"),
    [("BASE_DIR / 'static'  # here", True), ("'/var/www'", False), ("BASE_DIR / '../www'", False), ("env('A')", False)],
)
def test_static_files_are_collected_only_into_the_checkout(guessed, root, collects):
    settings = f"STORAGE = 'ManifestStaticFilesStorage'\nSTATIC_ROOT = {root}"
    first, *_ = guessed({"manage.py": "django", "shop/settings.py": settings, "shop/tests.py": ""})
    assert ("collectstatic" in first[-2]) == collects


@pytest.mark.parametrize(
    ("asked", "allowed"),
    [
        (">=3.10,<3.12", "3.10.4 3.11.7"),
        ("^3.11", "3.11.7 3.12.1"),
        ("~3.10", "3.10.4"),
        ("~=3.11", "3.11.7 3.12.1"),
        ("3.12", "3.12.1"),
        ("3.11.7", "3.11.7"),
        (">=3.9 <3.11 || 3.12.*", "3.10.4 3.12.1"),
        ("*", "3.10.4 3.11.7 3.12.1"),
    ],
)
def test_a_range_of_pythons_is_read_in_either_spelling(tmp_path, asked, allowed):
    write_files(tmp_path, tree := {"pyproject.toml": POETRY.replace("^3.9", asked)})
    assert list(filter(Wanted.by(Checkout(tmp_path, tree)).allows, ["3.10.4", "3.11.7", "3.12.1"])) == allowed.split()


def test_the_python_is_one_that_the_project_asks_for_and_that_runs(guessed, on_path):
    on_path("uv")
    on_path("python3.8", script="echo Python 3.8.1")
    on_path("python3.19", script="echo Python 3.19.1")
    on_path("python3.18", script='[ "$PYENV_VERSION" = 3.18 ] && echo Python 3.18.0')

    def venv(asked, pinned=""):
        tree = {"pyproject.toml": f'{PROJECT}requires-python = "{asked}"', ".python-version": pinned}
        return guessed(tree | PYTEST)[0][0].removesuffix(" -m venv .venv")

    assert venv(">=3.9") == venv(">=3.9", pinned="3.17") == venv(">=3.8", pinned="3.8") == "{python}"
    assert venv(f">{platform.python_version()}") == venv(">=3.9", pinned="3.19.0\n") == "python3.19"
    assert venv("==3.18.*") == "env PYENV_VERSION=3.18 python3.18"
    assert venv(">=3.20") == "uv venv --seed --no-project --python '>=3.20' .venv"
    with pytest.raises(UsageError, match="no range of versions"):
        venv("three")


def package(test, **members):
    return {"scripts": {"test": test} if isinstance(test, str) else test, "devDependencies": {"a": "1"}, **members}


@pytest.mark.parametrize(
    ("tree", "guess"),
    [
        ({"package.json": package("vitest"), "package-lock.json": ""}, ["npm ci", "npm run test"]),
        (
            {"package.json": package({"e2e": "playwright test", "test:watch": "jest", "test:unit": "jest src"})},
            ["npm install", "npm run test:unit"],
        ),
        (
            {"package.json": package("eslint . && cross-env TZ=UTC c8 jest --ci"), "yarn.lock": ""},
            ["yarn install --frozen-lockfile", "env TZ=UTC node_modules/.bin/jest --ci"],
        ),
        (
            {"package.json": package("pnpm lint && vitest run"), "pnpm-lock.yaml": ""},
            ["pnpm install --frozen-lockfile", "node_modules/.bin/vitest run"],
        ),
        (
            {"package.json": package({"build": "tsc", "pretest": "npm run build", "test": "node --test dist"})},
            ["npm install", "npm run build", "node --test dist"],
        ),
        (
            {"package.json": package({"pretest": "node test/make-files.js", "test": "mocha"})},
            ["npm install", "npm run pretest", "node_modules/.bin/mocha"],
        ),
        (
            {"package.json": package({"pretest": "eslint .", "test": "mocha"})},
            ["npm install", "node_modules/.bin/mocha"],
        ),
        (
            {"package.json": package("xo && node --test test/*.js --test-name-pattern 'a*'")},
            ["npm install", shlex.join(["sh", "-c", "node --test test/*.js --test-name-pattern 'a*'"])],
        ),
        (
            {"package.json": package("nyc --reporter=lcov _mocha -r esm")},
            ["npm install", "node_modules/.bin/_mocha -r esm"],
        ),
        ({"package.json": package("coffeetape test/*.coffee | tap-spec")}, ["npm install", "npm run test"]),
        ({"package.json": package("eslint . && bats checks")}, ["npm install", "npm run test"]),
        ({"package.json": package("xo && ava && tsd")}, ["npm install", "node_modules/.bin/ava"]),
        ({"package.json": package("standard && c8 node test/all.js")}, ["npm install", "node test/all.js"]),
        (
            {"package.json": package({"test": "node scripts/test-setup.js && npm run unit", "unit": "tap"})},
            ["npm install", "npm run unit"],
        ),
        (
            {"package.json": {}, "playwright.config.ts": "", "package-lock.json": ""},
            ["npm ci", "node_modules/.bin/playwright test"],
        ),
        (
            {"package.json": package("jest", packageManager="yarn@4.9+sha512.0"), "yarn.lock": "__metadata:"},
            [
                "env YARN_NODE_LINKER=node-modules npx --yes --package=@yarnpkg/cli-dist@4.9 yarn install --immutable",
                "npm run test",
            ],
        ),
        (
            {"web/package.json": package("jest"), "web/a.test.js": ""},
            ["env -C web npm install", "env -C web npm run test"],
        ),
        (
            {
                "package.json": package("turbo test", workspaces=["*"]),
                "a/package.json": package("jest"),
                "a/test.js": "",
            },
            ["npm install", "npm run test --workspaces --if-present"],
        ),
        (
            {"package.json": {}, "pnpm-workspace.yaml": "packages: ['*']"}
            | {"a/package.json": package("node --test"), "a/test.js": "", "a/b.test.js": ""}
            | {"b/package.json": package("tsc --noEmit && vitest"), "b/test.js": ""},
            ["pnpm install", "sh -c 'env -C a npm run test; env -C b ../node_modules/.bin/vitest'"],
        ),
    ],
)
def test_a_node_project_gets_its_installer_and_its_runner_alone(guessed, on_path, tree, guess):
    on_path("pnpm", "yarn")
    assert guessed(tree)[0] == guess


@pytest.mark.parametrize(
    ("tree", "install"),
    [
        ({"pyproject.toml": PROJECT, "uv.lock": ""} | PYTEST, ".proofkit-installer/bin/uv sync --frozen"),
        ({"package.json": package("jest"), "yarn.lock": ""}, "npx --yes yarn@1 install --frozen-lockfile"),
        (
            {"package.json": package("jest"), "pnpm-lock.yaml": "lockfileVersion: '6.0'"},
            "npx --yes pnpm@8 install --frozen-lockfile",
        ),
    ],
)
def test_an_installer_that_is_not_on_path_is_fetched(guessed, tree, install):
    assert install in guessed(tree)[0]


@pytest.mark.parametrize(
    ("tree", "asked"),
    [
        ({".nvmrc": "v22.1.0\n"}, ".nvmrc asks for Node 22"),
        ({".tool-versions": "python 3.11\nnodejs 18.2.0"}, ".tool-versions asks for Node 18"),
        ({"package.json": '{"engines": {"node": "^22.20 || >=24"}}'}, "package.json asks for Node 22"),
        ({"package.json": '{"engines": {"node": ">= 18"}}'}, ""),
        ({".nvmrc": "lts/*"}, ""),
        ({".node-version": "20"}, ""),
    ],
)
def test_a_node_that_the_project_does_not_ask_for_is_named(tmp_path, on_path, tree, asked):
    on_path("node", script="echo v20.1.0")
    write_files(tmp_path, tree)
    assert node_project.version_trouble(Checkout(tmp_path, tree)).partition(",")[0] == asked


def test_a_linter_and_an_examples_tests_are_no_suite(guessed):
    assert guessed({"package.json": package("eslint test"), "test.js": "", "examples/test_a.py": ""}) == []
    assert guessed({"package.json": package('echo "Error: no test specified" && exit 1')}) == []


def test_saved_settings_read_back_as_they_were(tmp_path):
    odd = ("sh", "-c", "a && b 'c' \"d\" \\ {{ e }} 😀\x7f\n", "{python}", "")
    settings = Settings(tests=odd, build=(odd, ("make",)), copy=("a b",), scenario="a.py::b")
    (tmp_path / "proofkit.toml").write_text(files.settings(settings))

    read = read_settings(tmp_path)

    assert (read.tests, read.build, read.copy, read.scenario) == (odd, settings.build, ("a b",), "a.py::b")


def test_the_documented_settings_are_read(tmp_path):
    (tmp_path / "proofkit.toml").write_text(examples("settings.md", "toml")[0])
    assert list(read_settings(tmp_path).accepted) == ["3f2a9c1d"]


def test_a_sweeps_workflow_sets_up_the_builds_tools_and_may_upload_its_findings(tmp_path):
    settings = Settings(tests=("npm", "test"), build=(("python3.12", "-V"), ("uv", "sync"), ("pnpm", "install")))
    workflow = files.workflow(PLACEHOLDER, settings, None, "proof.py")

    assert lint(workflow, tmp_path) == ""
    assert "proof.py" not in workflow
    for needed in ('python-version: "3.12"', "pipx install uv", "corepack enable", "security-events: write"):
        assert needed in workflow


def test_a_package_that_is_only_a_tests_input_is_not_missed(tmp_path):
    tree = [
        f"{each}/{name}" for each in ("web", "src/spec/load", "__tests__/a") for name in ("package.json", "test.js")
    ]
    attempt = suite.Attempt(settings=Settings(), built=True, passed=1, failed={}, problem="", output="")
    assert suite.left_out(Checkout(tmp_path, tree), attempt) == ["web"]

"""Reading `[tool.proofkit]` and proofkit.toml."""

import pytest

from proofkit import UsageError
from proofkit._scenario.settings import Settings, read_settings
from tests.support.repos import write_files

EVERYTHING = """\
tests = ".venv/bin/python -m pytest -k 'not slow'"
scenario = "proofs/happy.py::checkout"
build = ["uv sync --frozen", ["sh", "-c", "make && make assets"]]
copy = ["./.env"]
include = ["/var/lib/shop", "db.internal"]
accepted = {"3f2a9c1d" = "The cache is rebuilt at start."}
"""


def read(folder, files):
    write_files(folder, files)
    return read_settings(folder)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("proofkit.toml", EVERYTHING),
        ("proofkit.toml", "\ufeff" + EVERYTHING.replace("\n", "\r\n")),
        ("pyproject.toml", f'[project]\nname = "shop"\n\n[tool.proofkit]\n{EVERYTHING}'),
    ],
)
def test_either_file_gives_the_same_settings(tmp_path, name, text):
    assert read(tmp_path, {name: text.encode()}) == Settings(
        tests=(".venv/bin/python", "-m", "pytest", "-k", "not slow"),
        scenario="proofs/happy.py::checkout",
        build=(("uv", "sync", "--frozen"), ("sh", "-c", "make && make assets")),
        copy=(".env",),
        include=("/var/lib/shop", "db.internal"),
        accepted={"3f2a9c1d": "The cache is rebuilt at start."},
        file=tmp_path / name,
    )


@pytest.mark.parametrize(
    "pyproject", ["", "not = toml = at all", '[project]\nname = "proofkit-demo"', "tool = 'proofkit'"]
)
def test_a_pyproject_without_the_table_gives_the_defaults(tmp_path, pyproject):
    assert read(tmp_path, {"pyproject.toml": pyproject}) == Settings()


def test_settings_in_both_files_are_refused(tmp_path):
    with pytest.raises(UsageError, match=r"both proofkit\.toml and pyproject\.toml"):
        read(tmp_path, {"proofkit.toml": "", "pyproject.toml": "[tool.proofkit]"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("test = 'pytest'", "no setting named 'test'. Did you mean tests?"),
        ("colour = true", "The settings are tests, scenario, build, copy, include and accepted."),
        ("[tool.proofkit]\ntests = 'pytest'", "need no heading"),
        ("tests = 3", "tests must be a string or a list of words, not 3"),
        ("tests = ''", "tests must be a string or a list of words"),
        ("tests = ['']", "the program of tests must be a string that is not empty"),
        ("tests = 'make && pytest'", "no shell runs it"),
        ("build = [['make', '&&', 'make', 'assets']]", "no shell runs it"),
        ("build = 'uv sync'", "build must be a list, even of one item"),
        ("copy = ['../.env']", "a path inside the repository"),
        ("copy = [1]", "each of copy must be a string"),
        ("include = ['']", "each of include must be a string that is not empty"),
        ("scenario = ['a.py']", "scenario must be a string"),
        ("accepted = ['3f2a9c1d']", "accepted must be a table"),
        ("[accepted]\n3f2a9c1d = ' '", "3f2a9c1d needs a reason"),
        ("[accepted]\n3f2a9c1d = true", "3f2a9c1d needs a reason"),
        ("[accepted]\ntests = 'pytest'", "Move it above"),
        ("tests = pytest", "not valid TOML: Invalid value (at line 1, column 9)"),
        ("tests = 'pytest'".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, message):
    with pytest.raises(UsageError, match=r"^proofkit\.toml") as raised:
        read(tmp_path, {"proofkit.toml": text})
    assert message in str(raised.value)

"""Each way to call proofkit, on a small and a large repository: python -m benchmarks.interfaces [small | large]."""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.trials import timed
from tests.mcp_server.clients import over_stdio
from tests.publish.github import NUMBER, REPOSITORY, TOKEN, GitHub
from tests.support.cli import PROOFKIT
from tests.support.tiny import RETRIES, logic, tiny_repo

SIZES = {"small": (10, 1, 10), "large": (10_000, 500, 2_000)}  # modules, of which changed; tests
HAPPY_PATH = """
@pk.proof(claim="unchanged")
def serves(run):
    answer(run, serve(run))
"""
TESTS = """
import logic, pytest
@pytest.mark.parametrize("number", range(%d))
def test_page(number):
    assert logic.PAGE
def test_work():
    assert logic.attempt() == "done"
"""
MODULE = "def load(path):\n    try:\n        return open(path).read()\n    except %s:\n        return None\n"
PYTEST = ["--", "{python}", "-m", "pytest"]


@contextlib.contextmanager
def clock(label):
    began = time.monotonic()
    yield
    print(f"  {label}: {time.monotonic() - began:.2f} s", flush=True)


def repository(folder, modules, changed, tests):
    names = [f"lib/part{number // 100}/module{number}.py" for number in range(modules)]
    base = {"test_logic.py": TESTS % tests, **dict.fromkeys(names, MODULE % "KeyError")}
    head = {"logic.py": logic(5), **dict.fromkeys(names[:changed], MODULE % "OSError")}
    return tiny_repo(folder, RETRIES + HAPPY_PATH, base=base, head=head)


def measure(folder, repo):
    commands = {
        "--help": ["--help"],
        "doctor": ["doctor"],
        "run, the first time": ["run", "proof.py::retries"],
        "run": ["run", "proof.py::retries", "--out", folder / "out"],
        "report": ["report", folder / "out"],
        "verify": ["verify", folder / "out"],
        "publish": ["publish", folder / "out", "--pr", NUMBER, "--github-repo", REPOSITORY],
        "targets --changed": ["targets", "--changed"],
        "prove": ["prove", "--fault", "logic:work", *PYTEST],
        "gates": ["gates", *PYTEST],
        "sweep, of a happy path": ["sweep", "proof.py::serves"],
        "sweep, of the tests": ["sweep", *PYTEST],
    }
    with clock("pytest, by hand"):
        timed([sys.executable, *PYTEST[2:]], repo)
    for label, arguments in commands.items():
        with clock(label):
            timed([*PROOFKIT, *arguments], repo, (0, 4) if "sweep" in label else (0,))
    with clock("proofkit.run"):
        timed([sys.executable, "-c", "import proofkit; exit(proofkit.run('proof.py::retries').exit_code)"], repo)
    with clock("pytest --proofs"):
        timed([sys.executable, "-m", "pytest", "-p", "proofkit._pytest_plugin", "--proofs", "proof.py::retries"], repo)
    with contextlib.ExitStack() as stack:
        with clock("mcp, until it answers"):
            agent = stack.enter_context(over_stdio(repo, "--allow-run"))
        calls = {"list_fault_targets": {"changed": True}, "run_proof": {"scenario": "proof.py::retries"}}
        for tool, arguments in (calls | {"run_sweep": {"scenario": "proof.py::serves"}}).items():
            with clock(tool):
                agent.call(tool, **arguments)
    for label, arguments in {"init": ["init", "--tests", " ".join(PYTEST[1:])], "clean": ["clean"]}.items():
        with clock(label):
            timed([*PROOFKIT, *arguments], repo)


if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as temporary, GitHub(Path(temporary, "github.git")) as github:
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
            os.environ.update(PROOFKIT_CACHE_DIR=f"{temporary}/cache", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
            os.environ.update(GITHUB_API_URL=github.url, GITHUB_TOKEN=TOKEN)
            print(size)
            measure(Path(temporary), repository(Path(temporary), *SIZES[size]))

"""docs/gates.md"""

import os
import subprocess
import sys
from pathlib import Path

from tests.gates.projects import JEST, NODE, VITEST
from tests.support.cli import ROOT
from tests.support.docs import examples
from tests.support.repos import make_repo

FIRST, LINT, NEW_TESTS, MERGE = examples("gates.md", "sh")
BASE = {
    "app.py": "def add(a, b): return a - b\n",
    "test_app.py": """
        import app
        def test_add():
            assert app.add(1, 2) == 3
        def test_rounding():
            assert round(2.5) == 3
    """,
    "proof.py": """
        import proofkit as pk
        @pk.proof(claim="unchanged")
        def imports(run):
            run.check("exit code", run.command("{python} app.py").returncode, equals=0)
    """,
}
HEAD = {
    "app.py": "def add(a, b): return a + b\ndef triple(a): return 3 * a\n",
    "test_triple.py": "from app import triple\ndef test_triple(): assert triple(1) == 3\n",
}


def _run(example, tmp_path, **more):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    repo = make_repo(tmp_path / "repo", BASE, HEAD | more)
    return subprocess.run(["bash", "-ec", example], cwd=repo, env=env, capture_output=True, text=True)


def test_new_tests_example_also_prints_what_the_first_shows(tmp_path):
    assert NEW_TESTS.endswith(FIRST.removeprefix("proofkit gates"))
    done = _run(NEW_TESTS, tmp_path)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(examples("gates.md", "text")[0])
    assert "  fails on base: test_app > test_add\n" in done.stdout
    assert "  import error on base (weaker): test_triple > test_triple\n" in done.stdout


def test_lint_example_exits_3_for_a_new_error(tmp_path):
    done = _run(LINT, tmp_path, **{"broken.py": "def ("})
    assert (done.returncode, "new failure" in done.stdout, "broken.py" in done.stdout) == (3, True, True)


def test_first_and_merge_examples(tmp_path):
    done = _run(FIRST + MERGE, tmp_path)
    assert done.returncode == 0, done.stderr
    report = (tmp_path / "both" / "report.md").read_text()
    assert ("imports" in report, "test_rounding" in report) == (True, True)


def test_runners_commands_are_the_tested_ones():
    page = (ROOT / "docs" / "gates.md").read_text()
    assert [command for command in (JEST, NODE, VITEST) if f"`{command}`" not in page] == []

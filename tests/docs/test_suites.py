"""docs/suites.md"""

import os
import subprocess
import sys
from pathlib import Path

from tests.suites.projects import BROKEN, FIXED, TESTS
from tests.support.docs import examples
from tests.support.repos import git, make_repo

PROVE, GUARD, PYTEST = examples("suites.md", "sh")


def test_fix_is_proved_with_and_without_a_scenario_and_then_guarded(tmp_path):
    [scenario] = examples("suites.md", "python")
    repo = make_repo(tmp_path / "repo", BROKEN, {**FIXED, "tests/test_price.py": TESTS, "scenarios/proof.py": scenario})
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def run(example):
        done = subprocess.run(["bash", "-ec", example], cwd=repo, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert "Proven: survives_read_price" in run(PROVE)
    assert "Proven: price_survives" in run(GUARD)
    git(repo, "branch", "--force", "main", "fix")
    assert "price_survives" in run(GUARD)
    assert "1 passed" in run(f"{PYTEST.strip()} -p proofkit._pytest_plugin")

"""docs/repositories.md"""

import os
import subprocess
import sys
from pathlib import Path

from proofkit._builds.cache import LIMIT_GB, MAX_IDLE_DAYS
from tests.support.cli import ROOT
from tests.support.docs import examples
from tests.support.repos import git, make_repo, write_files

CHOOSING, SUPPLIED, CLEAN = examples("repositories.md", "sh")
APP = {"app.py": "import built\nopen('.env')\n", "build.py": "open('built.py', 'w')\n", ".gitignore": ".env\n"}
PLAIN = """
    import proofkit as pk
    @pk.proof(claim="unchanged")
    def checked_out(run):
        run.check("app", (run.checkout / "app.py").exists())
"""


def _run(example, tmp_path, scenario):
    repo = make_repo(tmp_path / "repo", APP, {"new.txt": ""})
    git(repo, "branch", "lower", "main")
    write_files(repo, {"proof.py": scenario, ".env": "MODE=test\n"})
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "PROOFKIT_CACHE_DIR": str(tmp_path / "cache")}
    done = subprocess.run(["bash", "-ec", example], cwd=repo, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_each_way_to_choose_the_commits_shares_two_builds_which_clean_removes(tmp_path):
    done = _run(CHOOSING + CLEAN, tmp_path, examples("repositories.md", "python")[0])
    assert done.stdout.count("Unchanged: starts") == 4
    assert "and 2 builds. Freed" in done.stdout


def test_supplied_checkouts(tmp_path):
    assert "Unchanged: checked_out" in _run(SUPPLIED, tmp_path, PLAIN).stdout


def test_stated_bound_is_the_real_one():
    page = (ROOT / "docs" / "repositories.md").read_text()
    assert f"at most {LIMIT_GB} GB (`PROOFKIT_CACHE_GB`) and none has been unused for {MAX_IDLE_DAYS} days" in page

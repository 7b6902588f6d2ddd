"""The shop sample: its change tells of a list that does not load, and no longer looks at an order's answer."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.support.cli import proofkit
from tests.support.docs import examples
from tests.support.repos import git
from tests.support.scenarios import sample_repo


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """From outside the repository, as `proofkit demo --sweep` does it."""
    repo = sample_repo("shop", tmp_path_factory.mktemp("shop") / "my shop")
    git(repo, "remote", "add", "origin", "git@github.com:example/shop.git")
    arguments = ("--repo", repo.name, "--base", "main", "--out", f"{repo.name}/evidence", "--jobs", "4", "--json")
    done = proofkit("sweep", f"{repo.name}/proof.py", *arguments, cwd=repo.parent, expect=3)
    return repo, json.loads(done.stdout)["findings"], done.stderr


def test_what_was_planted_is_found_and_nothing_else(swept):
    repo, findings, _ = swept
    assert examples("sweep-pages.md", "python") == [(repo / "proof.py").read_text()]
    assert [(each["kind"], each["target"], each["harms"][0]["kind"]) for each in findings] == [
        ("regression", "shop.js:placeOrder", "false success"),
        ("fix", "shop.js:loadItems", "endless spinner"),
    ]
    assert findings[0]["symptom"] == "the page says “Your order has been placed.”, though POST /orders failed"
    proofkit("verify", repo / "evidence", expect=0)


def test_the_comment_leads_with_the_regression_and_its_picture(swept):
    repo, findings, _ = swept
    comment = (repo / "evidence/report.md").read_text()
    head, line = git(repo, "rev-parse", "HEAD").strip(), findings[0]["line"]
    assert "fetch(" in (repo / "shop.js").read_text().split("\n")[line - 1]
    first, second = re.findall(r"\]\((.*?)\)", comment)[:2]
    assert first == f"https://github.com/example/shop/blob/{head}/shop.js#L{line}"
    assert second == "shopping/compare/regression_placeOrder-page.png"
    assert Image.open(repo / "evidence" / second).width > 2 * 640
    for finding in findings:
        assert (repo / f"evidence/shopping/compare/{finding['name']}-page.mp4").stat().st_size


def test_the_printed_command_shows_the_regression_again(swept):
    repo, _, printed = swept
    command = next(line for line in printed.split("\n") if line.startswith("  proofkit run"))
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    again = subprocess.run(command, shell=True, cwd=repo.parent, env=env, capture_output=True, text=True)
    assert again.returncode == 3, again.stdout + again.stderr
    assert "false success" in again.stdout

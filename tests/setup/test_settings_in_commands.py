"""The commands that take a test command find it, and its build, in the settings."""

from tests.support.cli import proofkit
from tests.support.repos import make_repo, write_files

APP = "def read():\n    return 42\n\n\ndef price():\n    return read()\n"
RETRIES = APP.replace(
    "    return read()", "    try:\n        return read()\n    except OSError:\n        return read()"
)
TEST = "import app, built, copied\n\n\ndef test_price():\n    assert app.price() == 42\n"
SETTINGS = 'tests = "{python} -m pytest"\nbuild = [["sh", "-c", "true && touch built.py"]]\ncopy = ["copied.py"]\n'


def test_prove_and_gates_need_no_command_and_the_command_line_wins(tmp_path):
    repo = make_repo(tmp_path / "repo", {"app.py": APP, "tests/test_app.py": TEST}, {"app.py": RETRIES})
    assert "proofkit init" in proofkit("gates", cwd=repo, expect=2).stderr
    write_files(repo, {"proofkit.toml": SETTINGS, "copied.py": ""})

    proved = proofkit("prove", "--fault", "app.py:read", "--raise", "OSError", cwd=repo / "tests", expect=0)
    proofkit("gates", "--repo", repo, "--", "test", "-f", "built.py", "-a", "-f", "copied.py", expect=0)
    rebuilt = proofkit("gates", "--build", "false", cwd=repo, expect=4)

    assert "Proven" in proved.stdout
    assert "Uncommitted" not in proved.stderr
    assert "`false` exited with code 1" in rebuilt.stderr

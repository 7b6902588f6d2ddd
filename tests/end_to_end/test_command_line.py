import json
import os
import pty
import re
import subprocess
import sys

import pytest

from tests.support.cli import PROOFKIT, proofkit
from tests.support.repos import git
from tests.support.tiny import RETRIES, tiny_repo


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    return tiny_repo(tmp_path_factory.mktemp("command-line"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["prof.py"], "There is no scenario file prof.py. Did you mean proof.py"),
        (["proof.py::retry"], "There is no proof retry in proof.py. It has: retries."),
        (["proof.py", "--defects", "1,x"], "'1,x' is not a list of defect counts"),
        (["proof.py", "--repeat", "0"], "neither a number from 1 up nor auto"),
        (["proof.py", "--repeat", "9999"], "the limit is 20,000"),
        (["proof.py", "--shard", "3/2"], "is not K/N"),
        (["proof.py", "--budget", "nan"], "not a number of seconds"),
        (["proof.py", "--out", "."], "is not an empty folder"),
        (["proof.py", "--browser", "no-such-browser"], "which is not a program"),
        (["proof.py", "--cluster", "localhost"], "tcp://HOST:8786"),
    ],
)
def test_bad_usage_gets_one_message_and_exit_2(repo, arguments, message):
    done = proofkit("run", *arguments, cwd=repo, expect=2)
    assert message in done.stderr
    assert done.stderr.count("Error: ") == 1
    assert done.stdout == ""


def test_misspelt_target_is_refused_before_launch_and_leaves_out_usable(tmp_path):
    repo = tiny_repo(tmp_path, RETRIES.replace("WORK", 'pk.Fault("logic:wrok")'))
    done = proofkit("run", "proof.py", "--out", tmp_path / "out", cwd=repo, expect=2)
    assert "Did you mean work?" in done.stderr
    assert not (tmp_path / "out").exists()


def test_default_evidence_folder_ignores_itself_and_progress_is_plain_lines(repo):
    done = proofkit("run", "proof.py", "--defects", "1, 3", cwd=repo, expect=0)
    assert re.search(r"(?m)^retries base-n3-r1: started$", done.stderr)
    assert re.search(r"(?m)^retries base-n3-r1: bug \(\d+\.\d s\)$", done.stderr)
    assert "\x1b" not in done.stdout + done.stderr
    assert re.search(r"Proven: retries\nThe work is retried\.", done.stdout)
    assert re.search(r"3 defects +bug, fired 1 of 3 +pass, fired 3 of 3", done.stdout)
    [report] = repo.glob(".proofkit/*/report.html")
    assert f"Report: {report}" in done.stdout
    assert git(repo, "status", "--porcelain") == "?? proof.py"


def test_json_is_alone_on_stdout_and_a_warm_run_builds_nothing(tmp_path):
    repo = tiny_repo(
        tmp_path,
        'print("loading")\n@pk.proof(claim="unchanged")\ndef talks(run):\n    print("hi"); run.check("a", True)',
    )
    proofkit("run", "proof.py", cwd=repo, expect=0)
    done = proofkit("run", "proof.py", "--json", "--out", tmp_path / "out", cwd=repo, expect=0)
    assert done.stdout == (tmp_path / "out/verdict.json").read_text()
    assert json.loads(done.stdout)["schema"] == 1
    assert len(re.findall(r"(?m)^build .*: reused", done.stderr)) == 2


def test_terminal_gets_a_live_display_in_which_app_text_stays_text(tmp_path):
    scenario = """
        @pk.proof()
        def colours(run):
            raise ValueError("\\x1b]0;title\\x07 [bold]markup[/bold]")
    """
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "150"}
    with subprocess.Popen(
        [*PROOFKIT, "run", "proof.py"], cwd=tiny_repo(tmp_path, scenario), stdout=theirs, stderr=theirs, env=env
    ):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output error"):  # noqa: PT012
            while chunk := screen.read(4096):
                shown += chunk
    assert b"\x1b[?25l" in shown, "the live display hides the cursor"
    assert b"\x1b]0;" not in shown
    assert rb"ValueError: \x1b]0;title\x07 [bold]markup[/bold]" in shown


@pytest.mark.parametrize(
    "arguments", [["-c", "import proofkit"], ["-m", "proofkit", "--help"], ["-m", "proofkit", "run", "--help"]]
)
def test_neither_playwright_nor_aiohttp_is_loaded(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    assert "| proofkit\n" in done.stderr
    assert not re.search(r"\| +(playwright|aiohttp)\b", done.stderr)


def test_doctor_tries_everything():
    printed = proofkit("doctor", expect=0).stdout
    everywhere = ["git", "Chromium", "still", "recording", "Python", "Node"]
    assert re.findall(r"(?m)^ok +(\w+)", printed) == everywhere + ["kernel"] * (sys.platform == "linux")


def test_doctor_says_how_to_mend_an_encoder_that_fails():
    printed = proofkit("doctor", env={"IMAGEIO_FFMPEG_EXE": "/bin/false"}, expect=1).stdout
    assert re.findall(r"(?m)^FAILED +(\w+)", printed) == ["recording"]
    assert "Set IMAGEIO_FFMPEG_EXE" in printed

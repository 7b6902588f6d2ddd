"""The sample's whole matrix, beside the script that one would write without proofkit.

The baseline runs the four cells with defects one after another, with Playwright's `record_video` trimmed to the block,
and a screenshot with `animations="disabled"`. It has no controls, hashes, comparison media or report. It starts the
same two servers, patches the fault in by hand, and borrows proofkit's agents.
"""

import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.recording import playwrights_ffmpeg
from proofkit._agents.agents import Agents
from proofkit._browser.find import find_browser
from proofkit._evidence.journal import Journal
from proofkit._ffmpeg import ffmpeg
from proofkit._processes.loop import Loop
from proofkit._processes.ports import Ports, is_taken
from proofkit._processes.wait import until
from proofkit.replay import Pause, Say, Turn
from tests.support.cli import prove
from tests.support.repos import git
from tests.support.scenarios import sample_repo

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 3
KEY = {"X-Key": "benchmark-key"}
PATCHED = """
import os, runpy
from relay.delegation import RemoteDelegation
real, left = RemoteDelegation.follow_once, [None] * int(os.environ["DEFECTS"])
def follow_once(self):
    if left:
        raise RuntimeError(left.pop())
    return real(self)
RemoteDelegation.follow_once = follow_once
runpy.run_module("relay", run_name="__main__")
"""


def baseline(repo: Path, folder: Path) -> float:
    scenario = runpy.run_path(str(repo / "proof.py"))
    for branch in ("main", "fix"):
        git(repo, "clone", "--branch", branch, ".", folder / branch)
        subprocess.run([sys.executable, "build_web.py"], cwd=folder / branch, check=True, capture_output=True)
    began = time.monotonic()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser(None))
        states = [
            cell(browser, scenario, folder / branch, defects, folder / f"{branch}-{defects}")
            for defects in (1, 3)
            for branch in ("main", "fix")
        ]
    assert states == ["running", "done", "running", "failed"], states
    return time.monotonic() - began


def cell(browser, scenario, checkout: Path, defects: int, out: Path) -> str:
    with ExitStack() as stack:
        ports = stack.enter_context(Ports())
        agents = stack.enter_context(Agents(Journal.begin(out), stack.enter_context(Loop()), ports))

        def serve(agent, defects):
            port = ports.reserve()
            command = [sys.executable, "-c", PATCHED, "--port", str(port), "--agent", agent.path]
            env = {**os.environ, "RELAY_KEY": KEY["X-Key"], "DEFECTS": str(defects)}
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=checkout, env=env, **quiet)).terminate)
            assert until(lambda: is_taken(port), 60)
            return f"http://127.0.0.1:{port}"

        parent = agents.agent("local", scenario["PARENT"])
        local, remote = serve(parent, defects), serve(agents.agent("remote", [Turn(Pause(12), Say("42"))]), 0)
        size = {"width": 1280, "height": 800}
        context = browser.new_context(
            viewport=size, record_video_dir=out, record_video_size=size, extra_http_headers=KEY
        )
        api = context.request
        code = api.post(f"{remote}/api/invites").json()["code"]
        api.post(f"{local}/api/peers", data={"name": "remote", "url": remote, "code": code})
        page, opened = context.new_page(), time.monotonic()
        page.goto(f"{local}/threads/new")
        skipped = time.monotonic() - opened
        page.get_by_label("Prompt").fill("Delegate this to the remote machine.")
        page.get_by_role("button", name="Send").click()
        assert until(lambda: api.get(f"{remote}/api/tasks").json(), 10)
        parent.release("accepted")
        page.wait_for_timeout(20_000)
        state = api.get(f"{local}/api/tasks").json()[0]["state"]
        page.screenshot(path=out / "final.png", animations="disabled")
        context.close()
    ffmpeg(
        "-ss", str(skipped), "-i", page.video.path(), "-preset", "veryfast", "-pix_fmt", "yuv420p", out / "follow.mp4"
    )
    return state


def matrix(repo: Path, out: Path) -> float:
    began = time.monotonic()
    verdict = prove(repo, out=out, expect=0)
    assert len(verdict["proofs"][0]["cells"]) == 6
    return time.monotonic() - began


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        os.environ["PROOFKIT_CACHE_DIR"] = str(folder / "cache")
        repo = sample_repo("relay", folder / "relay")
        matrix(repo, folder / "warm-up")
        # In turns, since a shared machine's speed drifts from minute to minute.
        rounds = []
        for number in range(ROUNDS):
            (home := folder / f"round-{number}").mkdir()
            ours = matrix(repo, home / "evidence")
            with playwrights_ffmpeg(home):
                theirs = baseline(repo, home)
            print(f"baseline, 4 cells: {theirs:.1f} s; proofkit, 6 cells and all media: {ours:.1f} s")
            rounds.append(ours / theirs)
        print(f"ratio: {statistics.median(rounds):.3f}× (target 0.28×), from {min(rounds):.3f} to {max(rounds):.3f}")

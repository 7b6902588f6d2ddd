"""Runs that get SIGKILL at a seeded moment, and what they leave. Linux only.

Run it as `python -m tests.end_to_end.seeded_kills COUNT`. It makes itself a subreaper, so whatever a run leaves stays
its descendant, however well it hides.
"""

import contextlib
import ctypes
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from proofkit._processes.wait import until
from tests.processes.watch import AWKWARD, WEB, alive, kill_what_is_left
from tests.support.cli import PROOFKIT
from tests.support.repos import make_repo

PATIENCE = 30
SCENARIO = f"""
import os

import proofkit as pk


@pk.proof(claim="unchanged", build=[["sh", "-c", "sleep 600 & sleep 0.1"]])
def busy(run):
    run.defer(["sleep", "0.05"])
    run.command(["sh", "-c", "setsid sleep 600 &"])
    web = run.server("web", {WEB})
    web.kill()
    web.start()
    if os.environ["LOAD"] == "awkward":
        run.server("awkward", [*{AWKWARD}, run.scratch], ready=(run.scratch / "all").exists).kill()
    else:
        run.page(web).goto("/")
    run.check("alive", web.get("/").status, equals=200)
"""


class Aftermath(NamedTuple):
    ran: float
    killed: bool
    cleaning: float
    left: list


def descendants():
    return alive(psutil.Process().children(recursive=True))


def is_helper(process):
    """A fork server, a supervisor or a worker. Without its cleaner, a run's scratch waits for the next run."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return bool({"forks", "supervisor"} & set(process.cmdline()))


def run(repo, load, kill_after=None, choose=None):
    """`choose` picks a helper to kill just before the run itself."""
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary, tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "TMPDIR": temporary, "PROOFKIT_CACHE_DIR": cache, "LOAD": load}
        argv, began = [*PROOFKIT, "run", "proof.py", "--out", f"{cache}/out"], time.monotonic()
        with subprocess.Popen(argv, cwd=repo, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                assert process.wait(kill_after) == 0
            except subprocess.TimeoutExpired:
                if choose and (helpers := list(filter(is_helper, descendants()))):
                    kill_what_is_left([choose(helpers)])
                process.kill()
        ended = time.monotonic()
        until(lambda: not descendants() and not descendants(), PATIENCE)
        gone, left = time.monotonic(), [*descendants(), *os.listdir(temporary)]
        kill_what_is_left(descendants())
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    return Aftermath(ended - began, process.returncode != 0, gone - ended, left)


def main(count):
    ctypes.CDLL(None).prctl(36, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # PR_SET_CHILD_SUBREAPER
    with tempfile.TemporaryDirectory() as folder:
        repo = make_repo(Path(folder, "repo"), {"proof.py": SCENARIO}, {"change": ""})
        whole = {load: run(repo, load).ran for load in ("awkward", "browser")}
        slowest = kills = dirty = seed = 0
        while kills < count:
            chance, load = random.Random(seed), "browser" if seed % 4 == 3 else "awkward"
            _, killed, seconds, left = run(repo, load, chance.uniform(0, whole[load]), seed % 3 == 1 and chance.choice)
            if left:
                print(f"seed {seed} left {left}")
            slowest, kills, dirty, seed = max(slowest, seconds), kills + killed, dirty + bool(left), seed + 1
    print(f"{kills} kills, {dirty} left a process or scratch; the slowest clean-up took {slowest:.2f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]))

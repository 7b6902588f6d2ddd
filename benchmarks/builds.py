"""What choosing and building a side costs, cold and warm, at two sizes ten times apart."""

import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

from proofkit._builds.build import built
from proofkit._builds.sides import resolve

INSTALL = """
import os, sys
for number in range(int(sys.argv[1])):
    os.makedirs(folder := f"node_modules/p{number // 20}", exist_ok=True)
    with open(f"{folder}/{number}.js", "wb") as file:
        file.write(os.urandom(4000))
"""


@contextlib.contextmanager
def timed(what):
    began, used = time.perf_counter(), sum(os.times()[:4])
    yield
    print(f"  {what:<42}{time.perf_counter() - began:7.3f} s, {sum(os.times()[:4]) - used:5.2f} s of processor time")


def repository(folder, files):
    def git(*arguments):
        identity = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@proofkit.invalid")
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)

    for number in range(files):
        (path := folder / f"src/{number // 20}/{number}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 200)
    git("init", "--initial-branch", "main")
    git("add", "--all")
    git("commit", "--message", "Base")
    git("switch", "--create", "fix")
    git("commit", "--allow-empty", "--message", "Head")
    return folder


def measure(folder, tracked, installed):
    print(f"{tracked:,} committed files, and {installed:,} that the build installs")
    os.environ["PROOFKIT_CACHE_DIR"] = str(folder / "cache")
    repo, commands = repository(folder / "repo", tracked), [("{python}", "-c", INSTALL, str(installed))]
    with timed("resolve both sides"):
        head = resolve(repo).head
    (repo / "new.py").touch()
    with timed("resolve with --dirty"):
        resolve(repo, dirty=True)
    for what in ("cold: check out, build and record", "warm: verify and reuse"):
        with timed(what), built(head, commands, (), logs=folder):
            pass
    for run in ("first run", "later run"):
        with built(head, commands, (), logs=folder) as build:
            for cell in ("first", "second", "third"):
                with timed(f"{run}, {cell} cell: copy and check"), build.private_copy() as checkout:
                    (checkout / "src/0/0.py").write_text("changed")
    with built(head, commands, (), logs=folder) as build, timed("a whole copy"), build.private_copy(whole=True):
        pass


if __name__ == "__main__":
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as temporary:
            measure(Path(temporary), 500 * scale, 4_000 * scale)

"""Clean-up commands, kept in a file so that whoever is left alive can run them."""

import contextlib
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from proofkit._lines import append_line, private, read_lines
from proofkit._processes.standalone.endings import OVERFLOWED, ending, overflowed
from proofkit._processes.standalone.tree import Tree

TIMEOUT = 60


def add(file: Path, argv: Sequence[str], cwd: Path, label: str) -> None:
    append_line(file, {"argv": list(argv), "cwd": str(cwd), "label": label})


def log_of(file: Path) -> Path:
    return file.with_suffix(".log")


def run(file: Path, tree: Tree, *, unsealed: bool = False) -> list[str]:
    """Run the commands that have not yet run to their end, the latest first, and say which failed.

    What is said `unsealed` will not be redacted, so it names only the program: its arguments may hold a secret.
    """
    done = file.with_suffix(".done")
    finished = set(read_lines(done))
    problems = []
    for number, command in reversed(list(enumerate(read_lines(file)))):
        if number in finished:
            continue
        if failure := _run_one(command["argv"], Path(command["cwd"]), log_of(file), tree):
            label = command["argv"][0] if unsealed else command["label"]
            problems.append(f"The deferred command `{label}` {failure}")
        with contextlib.suppress(OSError):
            append_line(done, number)
    return problems


def _run_one(argv: list[str], cwd: Path, log: Path, tree: Tree) -> str | None:
    try:
        with _opened(log) as output:
            process = subprocess.Popen(
                argv,
                cwd=cwd if cwd.is_dir() else log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            tree.adopt(process.pid)
            try:
                return _failure(process, output, tree)
            finally:
                tree.end()
                process.poll()
    except OSError as error:
        return f"could not start: {error.strerror}."


def _opened(log: Path) -> BinaryIO:
    try:
        return open(log, "ab", opener=private)
    except OSError:  # a full disk is no reason to skip the clean-up
        return open("/dev/null", "ab")


def _failure(process: "subprocess.Popen[bytes]", output: BinaryIO, tree: Tree) -> str | None:
    deadline = time.monotonic() + TIMEOUT
    earlier = output.tell()
    while process.poll() is None:
        if time.monotonic() > deadline:
            return f"was still running after {TIMEOUT} s and was killed."
        if overflowed(output.fileno(), earlier):
            return OVERFLOWED
        tree.follow()
        time.sleep(0.02)
    return f"{ending(process.returncode)}." if process.returncode else None

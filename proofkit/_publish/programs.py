"""Running the programs that publishing leans on: gh, git and the user's upload command."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence

from attrs import frozen

TOKEN_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


@frozen
class ProgramResult:
    output: str
    failure: str | None = None  # unredacted


def run(command: Sequence[str], *, env: Mapping[str, str] = os.environ, timeout: float = 60) -> ProgramResult:
    # Files, since a pipe stays open for as long as any child of the program lives.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        try:
            done = subprocess.run(
                command, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, timeout=timeout
            )
        except FileNotFoundError:
            return ProgramResult("", f"{command[0]} is not installed")
        except OSError as error:
            return ProgramResult("", f"{command[0]} did not start: {error.strerror}")
        except subprocess.TimeoutExpired:
            return ProgramResult("", f"{command[0]} did not end in {timeout:.0f} s")
        stdout.seek(0)
        stderr.seek(0)
        output, said = (stream.read().decode(errors="replace").strip() for stream in (stdout, stderr))
    if done.returncode:
        return ProgramResult("", f"{command[0]} exited with {done.returncode}: {said or output or 'no reason given'}")
    return ProgramResult(output)

"""Standing between an app and a real agent. Every byte is passed on as it came."""

import contextlib
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import IO

from proofkit._agents.recorder.observer import Observer
from proofkit._agents.recorder.writer import TranscriptWriter
from proofkit._errors import ProofkitError, UsageError
from proofkit._secrets import environment_secrets, secrets_in

_GRACE_SECONDS = 2


def record(writer: TranscriptWriter, command: Sequence[str]) -> int:
    """Run the agent until it or the app leaves, and return its exit code."""
    observer = Observer(writer, [*environment_secrets(), *secrets_in(list(command))])
    try:
        agent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise UsageError(f"{command[0]} cannot be started: {error.strerror}. Name an ACP agent after --.") from None
    assert agent.stdin
    assert agent.stdout
    # Not sys.stdin: a thread that is still reading it at exit would make the interpreter abort.
    inward = _Pump(open(0, "rb", closefd=False), agent.stdin, observer.from_app)  # noqa: SIM115
    outward = _Pump(agent.stdout, sys.stdout.buffer, observer.from_agent)
    app, crashed = os.getppid(), False

    def running() -> bool:
        return not outward.done.wait(0.05) and agent.poll() is None

    try:
        while not inward.done.is_set() and running():
            pass
        crashed = not inward.done.is_set() and not outward.unheard
        with contextlib.suppress(OSError):
            agent.stdin.close()
        while observer.in_turn and os.getppid() == app and running():  # an app that has no more to say may still listen
            pass
        with contextlib.suppress(subprocess.TimeoutExpired):
            agent.wait(_GRACE_SECONDS)
    finally:
        _stop(agent)
        outward.done.wait(_GRACE_SECONDS)  # a child of the agent may still hold the pipe
        observer.end(crashed=crashed)
    if failure := inward.failure or outward.failure:
        raise ProofkitError(f"A turn is missing from the transcript: {failure}")
    return agent.returncode if agent.returncode >= 0 else 128 - agent.returncode


class _Pump:
    def __init__(self, source: IO[bytes], sink: IO[bytes], observe: Callable[[bytes], None]) -> None:
        self.done = threading.Event()
        self.unheard = False
        self.failure: Exception | None = None
        threading.Thread(target=self._run, args=(source, sink, observe), daemon=True).start()

    def _run(self, source: IO[bytes], sink: IO[bytes], observe: Callable[[bytes], None]) -> None:
        try:
            for line in source:
                # First, since the app may kill this process as soon as it has the end of a turn.
                self._observe(observe, line)
                sink.write(line)
                sink.flush()
        except (OSError, ValueError):
            self.unheard = True
        finally:
            self.done.set()

    def _observe(self, observe: Callable[[bytes], None], line: bytes) -> None:
        """Trouble with the transcript must not cost the user their conversation."""
        try:
            observe(line)
        except Exception as error:
            self.failure = self.failure or error


def _stop(agent: "subprocess.Popen[bytes]") -> None:
    agent.terminate()
    try:
        agent.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        agent.kill()
        agent.wait()

"""Running the ffmpeg that imageio-ffmpeg ships."""

import asyncio
import ctypes
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncIterable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import imageio_ffmpeg

from proofkit._errors import ProofkitError

REMEDY = "`proofkit doctor` checks the encoder."
BT709 = "out_color_matrix=bt709:out_range=tv"  # for the `scale` filter
# Tells a player that the pixels are a screen's. It is a filter, since ffmpeg takes its tags from the frames.
SRGB_TAGS = "setparams=colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1:range=tv"
_PR_SET_PDEATHSIG = 1


def ffmpeg(*arguments: str | Path, timeout: float = 600) -> bytes:
    """Run ffmpeg to its end and return its standard output."""
    with _explained():
        done = subprocess.run(_command(arguments), capture_output=True, timeout=timeout, preexec_fn=_preparation(0))
    _require_success(done.returncode, done.stderr)
    return done.stdout


async def feed_ffmpeg(chunks: AsyncIterable[bytes], *arguments: str | Path, niceness: int) -> None:
    """Run ffmpeg with `chunks` as its standard input. Cancelling this kills it."""
    # Unlike a pipe, a socket can be ended while a process that the scenario forked still holds it.
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, _explained():
            process = await asyncio.create_subprocess_exec(
                *_command(arguments), stdin=theirs.fileno(), stderr=subprocess.PIPE, preexec_fn=_preparation(niceness)
            )
        ended = asyncio.create_task(process.communicate())
        try:
            await _send(chunks, ours)
            _, said = await ended
        finally:
            if process.returncode is None:
                process.kill()
            returncode = await process.wait()
    _require_success(returncode, said)


async def _send(chunks: AsyncIterable[bytes], to: socket.socket) -> None:
    to.setblocking(False)
    with suppress(ConnectionError):  # It has ended, and its exit says why.
        async for chunk in chunks:
            await asyncio.get_running_loop().sock_sendall(to, chunk)
    with suppress(OSError):
        to.shutdown(socket.SHUT_WR)


def _command(arguments: Sequence[str | Path]) -> list[str | Path]:
    return [imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", "-hide_banner", "-loglevel", "error", "-y", *arguments]


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, subprocess.TimeoutExpired) as error:
        raise ProofkitError(f"ffmpeg did not run: {error}\n{REMEDY}") from error


def _require_success(returncode: int, said: bytes) -> None:
    if returncode:
        tail = said.decode(errors="replace").strip()[-1000:]
        raise ProofkitError(f"ffmpeg exited with {returncode}: {tail}\n{REMEDY}")


def _preparation(niceness: int) -> Callable[[], None]:
    """What the new process does before it becomes ffmpeg."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

    def prepare() -> None:
        os.nice(niceness)
        if prctl:  # Reports are encoded outside any cell, where no supervisor would clean up after a SIGKILL.
            prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    return prepare

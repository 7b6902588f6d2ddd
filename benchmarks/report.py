"""What the report costs as a proof grows. Run it as `python -m benchmarks.report`.

Each cell has a 1280 × 800 still and, outside the control, a recording of a page with one moving corner.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from proofkit._ffmpeg import ffmpeg
from tests.report.folders import picture, with_recording, with_still
from tests.support.cli import PROOFKIT
from tests.support.evidence import FAULT, cell, plan, proof, write

SIZE = (1280, 800)
CASES = [(22, 1), (22, 3), (22, 34), (220, 1)]  # seconds of recording, and repeats
WITHOUT_MEDIA = [200, 1000, 5000]  # cells


def recording(folder: Path, seconds: int) -> bytes:
    source = f"testsrc2=size=64x64:rate=10:duration={seconds},pad={SIZE[0]}:{SIZE[1]}:color=white"
    ffmpeg("-f", "lavfi", "-i", source, "-preset", "superfast", "-colorspace", "bt709", folder / "recording.mp4")
    return (folder / "recording.mp4").read_bytes()


def evidence(folder: Path, seconds: int, repeats: int) -> Path:
    out, video = folder / "evidence", recording(folder, seconds)
    cells = []
    for bare in proof(of=plan(repeats=repeats)).cells:
        made = with_still(out, bare, picture((0, 0, 64 if bare.side == "base" else 640, 64), size=SIZE))
        cells.append(with_recording(out, made, video, seconds, size=SIZE) if bare.defects else made)
    return write(out, proof(*cells, of=plan(repeats=repeats)))


def small_cells(folder: Path, cells: int, shape: str) -> Path:
    """As repeats of one row, or as a row for each of many faults."""
    if shape == "repeats":
        return write(folder, proof(of=plan(defects=(1,), repeats=cells // 4)))
    variants = {f"fault{number}": (FAULT,) for number in range(cells // 2 - 2)}
    varied = [cell(side, 1, variant=name, run=side + name) for name in variants for side in ("base", "head")]
    return write(folder, proof(*varied, of=plan(defects=(1,), variants=variants)))


def measure(out: Path) -> tuple[float, float, float]:
    """The seconds, the processor seconds and the largest process's MB of one `proofkit report`."""
    began = time.monotonic()
    silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    pid = os.posix_spawn(PROOFKIT[0], [*PROOFKIT, "report", str(out)], os.environ, file_actions=silent)
    _, status, usage = os.wait4(pid, 0)
    assert status == 0
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.monotonic() - began, usage.ru_utime + usage.ru_stime, megabytes


if __name__ == "__main__":
    print(f"{'cells':>5} {'recording':>9} {'wall':>8} {'CPU':>8} {'memory':>8} {'report.md':>16}")
    for seconds, repeats in CASES:
        with tempfile.TemporaryDirectory() as folder:
            out = evidence(Path(folder), seconds, repeats)
            wall, cpu, megabytes = measure(out)
            length = len((out / "report.md").read_text())
        print(f"{6 * repeats:5} {seconds:7} s {wall:6.1f} s {cpu:6.1f} s {megabytes:5.0f} MB {length:10,} chars")
    for shape in ("repeats", "faults"):
        for cells in WITHOUT_MEDIA:
            with tempfile.TemporaryDirectory() as folder:
                wall, cpu, megabytes = measure(small_cells(Path(folder), cells, shape))
            print(f"{cells:5} {shape:>9} {wall:6.1f} s {cpu:6.1f} s {megabytes:5.0f} MB")

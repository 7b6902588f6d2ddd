"""The comparison media: a PNG for each pair of stills, and an MP4 and a GIF for each pair of recordings."""

import os
from collections.abc import Iterable
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import frozen

from proofkit._errors import ProofkitError
from proofkit._report.media.still import Region, compare_stills
from proofkit._report.media.video import compare_recordings
from proofkit._report.pairs import MediaPair

_MOST_AT_ONCE = 4


@frozen
class Drawn:
    regions: tuple[Region, ...] = ()  # in which two stills differ
    problem: str = ""  # why there is no comparison


def draw(folder: Path, pairs: Iterable[MediaPair]) -> dict[str, Drawn]:
    """Make the files of every pair that has both its sides. The result is by `MediaPair.comparison`."""
    longest_first = sorted((pair for pair in pairs if pair.complete), key=lambda pair: -pair.seconds)
    # Unlike an executor, this pool does not wait for an encode after an interrupt.
    with ThreadPool(min(_MOST_AT_ONCE, os.cpu_count() or 1)) as pool:
        drawn = pool.map(partial(_draw, folder), longest_first, chunksize=1)
    return {pair.comparison: each for pair, each in zip(longest_first, drawn, strict=True)}


def _draw(folder: Path, pair: MediaPair) -> Drawn:
    home = (folder / pair.stem).parent
    home.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=home, prefix=".drawing-") as drafts:
        files = {Path(drafts, "draft" + Path(path).suffix): folder / path for path in pair.files}
        try:
            regions = (compare_stills if pair.kind == "still" else compare_recordings)(pair, folder, *files)
        except ProofkitError as error:
            return Drawn(problem=f"{pair.comparison} could not be made. {error}")
        for draft, file in files.items():
            draft.replace(file)
    return Drawn(regions=tuple(regions or ()))

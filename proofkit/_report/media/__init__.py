"""The comparison media: a PNG for each pair of stills, and an MP4 and a GIF for each pair of recordings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from attrs import evolve, frozen

from proofkit._errors import ProofkitError
from proofkit._evidence.stored import write_atomically
from proofkit._report.pairs import MediaPair

SQUARE = 8  # pixels on each side of the squares in which the viewer shows a difference
AT_ONCE = min(4, os.cpu_count() or 1)


class Region(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int


@frozen(kw_only=True)
class Drawn:
    regions: tuple[Region, ...] = ()  # in which two stills differ
    pixels: int = 0  # that differ
    overlay: bytes = b""  # a small PNG that tints the squares which differ, and fades the others
    problem: str = ""  # why there is no comparison


@frozen
class Draft:
    """A comparison that was made before the evidence was sealed for good."""

    pair: MediaPair
    drawn: Drawn
    contents: tuple[bytes, ...]  # of `pair.files`


def draw(folder: Path, pairs: Iterable[MediaPair], drafts: Sequence[Draft] = ()) -> dict[str, Drawn]:
    """Make the files of every pair that has both its sides. The result is by `MediaPair.comparison`."""
    longest_first = sorted((pair for pair in pairs if pair.complete), key=lambda pair: -pair.seconds)
    if not longest_first:
        return {}
    from multiprocessing.pool import ThreadPool  # unlike an executor, it does not wait for an encode after an interrupt

    by_file = {draft.pair.comparison: draft for draft in drafts}
    with ThreadPool(AT_ONCE) as pool:
        drawn = pool.map(partial(_reused_or_drawn, folder, by_file), longest_first, chunksize=1)
    return {pair.comparison: each for pair, each in zip(longest_first, drawn, strict=True)}


def draft(folder: Path, pair: MediaPair) -> Draft | None:
    drawn = _draw(folder, pair)
    return None if drawn.problem else Draft(pair, drawn, tuple((folder / file).read_bytes() for file in pair.files))


def _reused_or_drawn(folder: Path, drafts: Mapping[str, Draft], pair: MediaPair) -> Drawn:
    """A pair holds every word that is drawn, and the hashes of its pictures. So an equal pair gives the same bytes."""
    early = drafts.get(pair.comparison)
    if early is None or _as_drawn(early.pair) != _as_drawn(pair):
        return _draw(folder, pair)
    for file, content in zip(pair.files, early.contents, strict=True):
        write_atomically(folder / file, content)
    return early.drawn


def _as_drawn(pair: MediaPair) -> MediaPair:
    return evolve(pair, panes=(evolve(pair.panes[0], repeat=None), evolve(pair.panes[1], repeat=None)))


def _draw(folder: Path, pair: MediaPair) -> Drawn:
    # Late, so that a report without pictures does not pay for Pillow.
    from proofkit._report.media.still import compare_stills
    from proofkit._report.media.video import compare_recordings

    home = (folder / pair.stem).parent
    home.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=home, prefix=".drawing-") as unfinished:
        files = {Path(unfinished, "draft" + Path(path).suffix): folder / path for path in pair.files}
        try:
            drawn = (compare_stills if pair.kind == "still" else compare_recordings)(pair, folder, *files)
        except ProofkitError as error:
            return Drawn(problem=f"{pair.comparison} could not be made. {error}")
        for made, file in files.items():
            made.replace(file)
    return drawn

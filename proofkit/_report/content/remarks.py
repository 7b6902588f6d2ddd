"""What a reviewer should know about a pair of pictures."""

from collections.abc import Iterator
from pathlib import Path

from proofkit._report.document import Line, code, joined
from proofkit._report.pairs import MP4_LIMIT, MediaPair
from proofkit._words import listed


def remarks(pair: MediaPair, folder: Path) -> Iterator[Line]:
    if pair.kind == "still" and pair.identical:
        yield ("byte-identical on both sides",)
    if repeats := [f"{pane.label}’s repeat {pane.repeat}" for pane in pair.panes if pane.repeat]:
        yield (listed(repeats),)
    if masks := dict.fromkeys(mask for pane in pair.panes for mask in pane.masked):
        yield ("masked: ", *joined(((code(mask),) for mask in masks), ", "))
    if not pair.compared(folder):
        if pair.complete:
            yield ("no side-by-side file could be made",)
    elif pair.kind == "recording" and (size := (folder / pair.comparison).stat().st_size) >= MP4_LIMIT:
        why = f"{pair.seconds:.0f} s with this much movement would be illegible in less"
        yield (f"the MP4 has {size / 1e6:.1f} MB, over GitHub’s {MP4_LIMIT / 1e6:g} MB: {why}",)

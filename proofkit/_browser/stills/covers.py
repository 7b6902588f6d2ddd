"""The shapes that masks paint."""

from collections.abc import Iterable

from attrs import frozen

from proofkit._browser.box import Box


@frozen
class Cover:
    """A box that is painted over, except in its holes, where something else lies in front of what it hides."""

    box: Box
    holes: tuple[Box, ...] = ()

    def hides(self, box: Box) -> bool:
        return self.box.grown(2).holds(box) and all(box.within(hole).is_empty for hole in self.holes)

    def within(self, outer: Iterable["Cover"]) -> list["Cover"]:
        """What is left of it inside a frame that has those covers."""
        parts = (Cover(self.box.within(each.box), self.holes + each.holes) for each in outer)
        return [part for part in parts if not part.box.is_empty]

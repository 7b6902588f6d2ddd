"""A still: the picture that a page keeps showing for half a second, with the receipt for that."""

import hashlib
import itertools
import json
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from attrs import define, frozen

from proofkit._browser.devtools import Detached, DevToolsError
from proofkit._browser.screenshots import png_size
from proofkit._browser.stills.framing import NotInView
from proofkit._browser.stills.picture import Picture, PictureTaker
from proofkit._errors import ProofkitError
from proofkit._evidence.events import Caution, Still
from proofkit._evidence.journal import Journal, Shown
from proofkit._words import listed

GAP = 0.5
# Seconds after the first picture. They are uneven because something that blinks can look the same every 500 ms.
_PROBES = (0.13, 0.29, GAP)
_PROBES_IN_DOUBT = 12
_SLOW_NAVIGATION = 3  # seconds after which one counts as hung
_LEAST_RETRY = 1  # seconds, since a picture just after a navigation may fail
_COMPARED = 5  # different pictures, from which to tell all that keeps changing


@frozen
class Steady:
    earlier: Picture
    picture: Picture
    gap: float
    cautions: tuple[str, ...]  # each continues "The still NAME …"


class Unsettled(ProofkitError):
    def __init__(self, message: str, masks: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.masks = masks  # of what keeps changing


@define
class _Streak:
    """Equal pictures in a row."""

    first: Picture
    since: float  # when the first had been taken
    probes: int = 0

    @classmethod
    def of(cls, first: Picture) -> Self:
        return cls(first, time.monotonic())

    def due(self) -> float:
        return self.since + _PROBES[min(self.probes, len(_PROBES) - 1)]

    def extend(self, picture: Picture, began: float) -> bool:
        """Count an equal picture, and return whether that is enough of them."""
        self.probes += 1
        # If the document changed between equal pictures, they may all have met a blink at the same point.
        doubtful = picture.mutations != self.first.mutations
        return self.probes >= (_PROBES_IN_DOUBT if doubtful else len(_PROBES)) and began - self.since >= GAP


class Settling:
    """Takes pictures until enough in a row are equal.

    The timeout never ends such a streak, so that a slow machine alone cannot fail a still.
    """

    def __init__(
        self, taker: PictureTaker, loading: Callable[[], list[str]], pause: Callable[[float], None], timeout: float
    ) -> None:
        self._taker = taker
        self._requested = loading
        self._pause = pause
        self._timeout = timeout
        self._began = time.monotonic()
        self._deadline = self._began + timeout

    def steady(self) -> Steady:
        try:
            return self._settle()
        finally:
            self._taker.release()

    def _settle(self) -> Steady:
        opening = self._take(afresh=True)[0]
        streak, recent = _Streak.of(opening), deque([opening], maxlen=8)
        while True:
            waited = self._wait_for_arrivals()
            self._pause(max(0.0, streak.due() - time.monotonic()))
            picture, began = self._take(afresh=waited or not streak.probes)
            if waited or picture.png != streak.first.png:
                recent.append(picture)
                if began > self._deadline and len(recent) >= _COMPARED:
                    raise self._unsettled(list(recent))
                streak = _Streak.of(picture)
            elif streak.extend(picture, began) and not self._is_arriving():
                return Steady(streak.first, picture, began - streak.since, self._cautions(opening, picture))

    def _take(self, *, afresh: bool) -> tuple[Picture, float]:
        """With the moment at which it was begun."""
        while True:
            began = time.monotonic()
            try:
                return self._taker.take(afresh=afresh), began
            except (DevToolsError, NotInView) as error:
                if isinstance(error, Detached) or began > max(self._deadline, self._began + _LEAST_RETRY):
                    raise
            afresh = True
            self._pause(0.1)

    def _loading(self) -> list[str]:
        return self._requested() + self._taker.loading_media()

    def _is_arriving(self) -> bool:
        """Whether something is on its way that would make any picture too early."""
        if self._taker.unresponsive:
            return time.monotonic() < min(self._deadline, self._began + _SLOW_NAVIGATION)
        return time.monotonic() < self._deadline and bool(self._loading())

    def _wait_for_arrivals(self) -> bool:
        if self._taker.unresponsive:  # Only another picture tells whether that has ended.
            self._pause(_PROBES[0])
            return False
        waited = self._is_arriving()
        while self._is_arriving():
            self._pause(0.05)
        return waited

    def _cautions(self, opening: Picture, picture: Picture) -> tuple[str, ...]:
        cautions = list(picture.caveats)
        if self._taker.unresponsive:
            return tuple(cautions)
        # Neighbours stay together, line by line, for redaction to know a secret that is spread over them.
        runs = itertools.groupby(opening.pieces, picture.anywhere.__contains__)
        if gone := ["\n".join(run).strip() for stayed, run in runs if not stayed]:
            cautions.append(f"lacks text that went while the page settled: {_quoted(gone)}")
        if loading := self._loading():
            cautions.append(f"was taken while the page was still loading {_quoted(loading)}")
        return tuple(cautions)

    def _unsettled(self, pictures: list[Picture]) -> Unsettled:
        problem = f"the page did not stand still for {GAP:g} s within {self._timeout:g} s."
        if self._taker.unresponsive:
            return Unsettled(
                f"{problem} It is waiting for a navigation, and until that ends nothing on it can be masked."
            )
        changing = []
        with suppress(DevToolsError):
            changing = self._taker.changing(pictures[1:])  # The first may be from before the page was held.
        if not changing:
            return Unsettled(f"{problem} It keeps navigating, or changing its size.")
        names = [name + (f" (animated for {left:.1f} s more)" if left else "") for name, _, left in changing]
        masks = list(dict.fromkeys(mask for _, mask, _ in changing))
        remedy = f"Pass mask={json.dumps(masks, ensure_ascii=False)}, or a longer timeout if it will settle."
        return Unsettled(f"{problem} Still changing: {', '.join(dict.fromkeys(names))}. {remedy}", masks)


def record(journal: Journal, name: str, file: str, steady: Steady) -> Still:
    picture = steady.picture
    journal.add(Shown(file, picture.shown))
    journal.media(file).write_bytes(picture.png)
    for caution in steady.cautions:
        journal.add(Caution(message=f"The still {name!r} {caution}."))
    width, height = png_size(picture.png)
    still = Still(
        name=name,
        file=file,
        width=width,
        height=height,
        sha256=hashlib.sha256(picture.png).hexdigest(),
        earlier_sha256=hashlib.sha256(steady.earlier.png).hexdigest(),
        gap_ms=int(steady.gap * 1000),
        at=journal.now(),
        masked=picture.masked,
        withheld=picture.withheld,
    )
    journal.add(still)
    return still


def _quoted(texts: list[str]) -> str:
    return listed([f'"{text}"' for text in texts])

"""What happened while the actions of one `run.together` ran."""

from typing import Literal

from attrs import frozen

from proofkit._evidence.events import Access, Frame


@frozen(kw_only=True)
class Point:
    """An access before which an action can be paused."""

    action: int | None  # by its place among the arguments; None while several ran, which hides whose call is whose
    access: Access
    frames: tuple[Frame, ...] = ()
    nth: int = 1  # among its action's points of this name
    stage: Literal["before", "during", "held", "after"] = "before"  # the pause; "held" is the point that waited

    @property
    def name(self) -> str:
        """The same in every cell of one side."""
        return " in ".join(map(str, (self.access, *self.frames[:1])))


@frozen(kw_only=True)
class Overlap:
    number: int  # among the scenario's calls of `together`, from 1; 0 for a double click
    actions: int
    at: float = 0
    ended: float = 0
    # The rest is known only in a cell that has an order for it.
    points: tuple[Point, ...] = ()  # as they took effect; of a loop, the first two and the last
    idle: float = 0  # the most seconds for which one action slept or waited by itself
    waited: tuple[int, ...] = ()  # the actions that did not end during the pause
    gave_up: bool = False  # an action ended after waiting during the pause, so that may have run out a timeout
    is_restless: bool = False  # an action neither ended nor came to rest during the pause
    hung: bool = False  # a request or a command was never answered
    statuses: tuple[int, ...] = ()  # of the answers to the actions' requests

    @property
    def held(self) -> Point | None:
        return next((point for point in self.points if point.stage == "held"), None)

"""What a cell does to the app. It is data, so it can be stored, sent to another machine and run again."""

from typing import Any

import attrs
from attrs import frozen

from proofkit._scenario.fault import Fault

LONG_RECOVERY = 65  # seconds: a circuit breaker commonly stays open for a minute


@frozen
class Film:
    """What to record of the pages. A still is taken at its end."""

    from_step: str
    to_check: str = ""  # the scenario's end, if it makes no such check


@frozen(kw_only=True)
class Order:
    """How the actions of one `run.together` run: in turn, but the first may be paused while the others have theirs."""

    overlap: int = 1  # which of the scenario's calls of `together`; 0 for a double click
    twice: str = ""  # the step whose request the double click sends twice
    sequence: tuple[int, ...]
    pause: str = ""  # the name of the point before which the first action waits
    nth: int = 1  # among its points of that name
    idle: float = 0  # the most seconds for which an action sleeps by itself; one that rests far longer is waiting
    length: int = 0  # no action passes more points by itself; one that passes far more is polling
    is_optional: bool = False  # the point is a sleep, which may be that of work in the background
    is_hasty: bool = False  # the pause ends as soon as can be, since a longer one ran out a timeout


@frozen(kw_only=True)
class Schedule:
    faults: tuple[Fault, ...] = ()
    omitted: tuple[str, ...] = ()  # the steps whose request never arrives, or whose command never starts
    restarted: str = ""  # the server that is killed and started again at the first of those
    repeats: int = 0  # how often the request that met a fault is sent again while the failure lasts
    recovery: float = 3  # seconds that an app which turns requests away at once gets after those
    watched: tuple[str, ...] = ()  # functions of which only the calls are counted
    tests: tuple[str, ...] = ()  # the only ones that a suite runs; all if empty
    forked: bool = False  # they may run in a fork of a test process that has done its imports
    patience: float | None = None  # seconds for a start or a suite, where that is less than the scenario allows
    order: Order | None = None
    included: tuple[str, ...] = ()  # paths and hosts outside the cell that may be made to fail
    film: Film | None = None

    @property
    def all_faults(self) -> tuple[Fault, ...]:
        return (*self.faults, *map(Fault, self.watched))

    def as_data(self) -> Any:
        """As JSON, with only what differs from the defaults, and each record's class as its "is"."""
        return _as_data(self)


def _as_data(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_as_data(each) for each in value]
    if not attrs.has(type(value)):
        return value
    members = ((field, getattr(value, field.name)) for field in attrs.fields(type(value)))
    given = {field.name: _as_data(each) for field, each in members if each != field.default or field.name == "effect"}
    return {"is": type(value).__name__, **given}

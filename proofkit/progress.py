"""The events that `proofkit.run` hands to `on_progress`. None holds text from the app, which is not yet redacted."""

from typing import Literal, TypeAlias

from attrs import frozen

__all__ = ["BuildEnded", "BuildStarted", "CellEnded", "CellStarted", "Event", "Notice"]


@frozen
class BuildStarted:
    """One side is being built, or fetched from the cache."""

    side: Literal["base", "head"]
    commit: str


@frozen
class BuildEnded:
    """One side was `built`, `reused` from the cache, or `failed`."""

    side: Literal["base", "head"]
    commit: str
    result: Literal["built", "reused", "failed"]


@frozen
class CellStarted:
    """One run of a scenario has started. `cell` is its id, such as base-n3-r1."""

    proof: str
    cell: str


@frozen
class CellEnded:
    """A cell has ended with its outcome, or was `stopped`."""

    proof: str
    cell: str
    result: Literal["pass", "bug", "other", "broken", "stopped"]


@frozen
class Notice:
    """Something for the user to read, such as why more cells run."""

    message: str
    warning: bool = False


Event: TypeAlias = BuildStarted | BuildEnded | CellStarted | CellEnded | Notice

"""The code that a reviewer must read to trust a proof: its scenario, and the change. It is part of plan.json."""

from typing import Literal

from attrs import frozen


@frozen(kw_only=True)
class ScenarioFile:
    path: str  # from the scenario's folder
    sha256: str  # of the file that ran, before redaction
    on_head: Literal["same", "different", "absent", "unknown"]
    text: str = ""  # redacted, with every line at its own number
    omitted: str = ""  # why some or all of the text is not here


@frozen(kw_only=True)
class Hunk:
    base: int  # the number of its first line on each side
    head: int
    lines: tuple[str, ...]  # each starts with "-", "+" or a space


@frozen(kw_only=True)
class FileDiff:
    """A file that head changes, or an unchanged one in which a defect fired."""

    base: str  # its path on that side; empty if that side lacks it
    head: str
    changed: bool = True
    hunks: tuple[Hunk, ...] = ()
    omitted: str = ""  # why some or all of its lines are not here


@frozen(kw_only=True)
class Code:
    scenario: tuple[ScenarioFile, ...] = ()  # the file with the proof comes first
    files: tuple[FileDiff, ...] = ()
    omitted: str = ""  # which changed files are not here, and why

"""Stills that an agent took through the MCP server: visual-evidence/captures.json. They carry no verdict."""

from typing import Literal

from attrs import Factory, frozen

from proofkit._evidence.events import PageEvent, Still


@frozen(kw_only=True)
class Capture:
    number: int
    role: Literal["before", "after"]
    url: str
    supplied_sha: str  # the agent's word; nothing checked it
    stills: tuple[Still, ...]  # named "desktop" and "mobile"
    page_events: tuple[PageEvent, ...] = ()


@frozen(kw_only=True)
class Captures:
    captures: tuple[Capture, ...] = ()
    versions: dict[str, str] = Factory(dict)
    files: dict[str, str] = Factory(dict)  # SHA-256 by path from visual-evidence/

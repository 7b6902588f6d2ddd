"""What head changes, as both builds have it: so a dependency whose version changed is part of it."""

import difflib
import filecmp
import functools
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from attrs import frozen

from proofkit._evidence.events import Frame
from proofkit._evidence.plan import OTHER_SIDE, SIDES, Side
from proofkit._faults.node.files import source_map
from proofkit._faults.outline import Body
from proofkit._scenario.select import declares_proof
from proofkit._sweep.sources import Outlines, SourceFile, Sources, package_of

_SPEAKS = re.compile(
    rb"(?<![a-zA-Z])(print|s?echo|log|warn|warning|error|exception|critical|fatal|report|fail|abort|flash|notify|emit"
    rb"|exit|stderr\.write)\("
)


@frozen(kw_only=True)
class TouchedFunction:
    target: str  # as a Fault takes it, on head
    file: str
    name: str
    first_line: int
    last_line: int


@frozen(slots=False, eq=False)
class ChangedFile:
    name: str
    package: str
    versions: Mapping[Side, SourceFile]  # one that was added or removed has only one

    @functools.cached_property
    def lines(self) -> dict[Side, set[int]]:
        """The lines that differ. Where a side has nothing in their place, its line before the gap stands in."""
        base, head = (self.versions[side].content.splitlines() if side in self.versions else [] for side in SIDES)
        edits = [edit for edit in difflib.SequenceMatcher(None, base, head).get_opcodes() if edit[0] != "equal"]
        spans = {"base": [edit[1:3] for edit in edits], "head": [edit[3:] for edit in edits]}
        return {
            side: {max(line, 1) for start, end in spans[side] for line in range(min(start + 1, end), end + 1)}
            for side in self.versions
        }


class Change:
    """Files are named as frames name them: from the checkout, or in a dependency from its package on."""

    def __init__(self, roots: Mapping[Side, Path]) -> None:
        self.sources = {side: Sources(roots[side]) for side in SIDES} if "base" in roots else {}
        self.outlines = Outlines()
        self.changed = tuple(_changed_files(self.sources)) if self.sources else ()  # the app's own come first
        self.outlines.read(version for file in self.changed for version in file.versions.values())
        self.files = tuple(dict.fromkeys(file.name for file in self.changed))
        self.unread = tuple(
            dict.fromkeys(file.name for file in self.changed if not (file.package or self.is_read(file)))
        )
        self._by_name = {(file.name, bool(file.package)): file for file in self.changed}
        self._packages = {file.package for file in self.changed if file.package}
        self._touched = functools.cache(self._touched_bodies)
        self.speaks = functools.cache(self._speaks)

    def is_read(self, file: ChangedFile) -> bool:
        return all(map(self.outlines.of, file.versions.values()))

    def distance(self, frame: Frame, side: Side) -> int:
        """0 in a function that the change touches, 1 elsewhere in a file that it does, else 2."""
        file = self._by_name.get((frame.file, frame.in_library))
        if not file or side not in file.versions:
            return 2
        if body := self._body_around(frame, file, side):
            return 0 if body in self._touched(file, side) else 1
        return 0 if frame.line in file.lines[side] else 1

    def _speaks(self, frame: Frame) -> bool:
        """Whether a line that head changes in its function tells somebody something, which a test may not hear."""
        file = self._by_name.get((frame.file, frame.in_library))
        if not (file and "head" in file.versions and (body := self._body_around(frame, file, "head"))):
            return False
        text = file.versions["head"].content.splitlines()
        changed = file.lines["head"].intersection(range(body.first_line, body.last_line + 1))
        return any(_SPEAKS.search(text[line - 1]) for line in changed)

    def is_in_changed_package(self, frame: Frame) -> bool:
        return frame.in_library and package_of(frame.file) in self._packages

    def touched_functions(self) -> list[TouchedFunction]:
        """The app's own functions on head that are new, or whose code differs in more than comments and layout."""
        return [
            TouchedFunction(
                target=f"{file.versions['head'].place}:{body.name}",
                file=file.name,
                name=body.name,
                first_line=body.first_line,
                last_line=body.last_line,
            )
            for file in self.changed
            if not file.package and self.is_read(file)
            for body in self._touched(file, "head")
            if body.name
        ]

    def changed_line(self, file: str, line: int) -> int | None:
        """The changed line on head that is nearest to `line`, if that file of the app's has any."""
        changed = self._by_name.get((file, False))
        lines = changed.lines.get("head", ()) if changed else ()
        return min(lines, key=lambda each: (abs(each - line), each), default=None)

    def _body_around(self, frame: Frame, file: ChangedFile, side: Side) -> Body | None:
        bodies = self._bodies(file, side) if self.is_read(file) else ()
        around = (body for body in bodies if body.first_line <= frame.line <= body.last_line)
        return min(around, key=lambda body: body.last_line - body.first_line, default=None)

    def _bodies(self, file: ChangedFile, side: Side) -> tuple[Body, ...]:
        outline = self.outlines.of(file.versions.get(side))
        return outline.bodies if outline else ()

    def _touched_bodies(self, file: ChangedFile, side: Side) -> list[Body]:
        other = OTHER_SIDE[side]
        kept = set(map(_essence, self._bodies(file, other))) if other in file.versions else self._homeless[other]
        return [body for body in self._bodies(file, side) if _essence(body) not in kept]

    @functools.cached_property
    def _homeless(self) -> dict[Side, set[tuple[str, str]]]:
        """The functions in the files that only one side has, so that a file which moved touches none."""
        alone = [file for file in self.changed if len(file.versions) == 1]
        return {side: {_essence(body) for file in alone for body in self._bodies(file, side)} for side in SIDES}


def _essence(body: Body) -> tuple[str, str]:
    return re.sub(r"@\d+$", "", body.name), body.code


def _changed_files(sources: Mapping[Side, Sources]) -> Iterator[ChangedFile]:
    """A dependency that only one side has is no part of the change: the calls to it are."""
    base, head = (sources[side].packages for side in SIDES)
    tools = sources["base"].tools() & sources["head"].tools()
    for package in sorted({"", *(base.keys() & head.keys())} - tools):
        for name in sorted({*base[package], *head[package]}):
            versions = {side: file for side in SIDES if (file := sources[side].get(name, package))}
            if not _is_same(*versions.values()) and (package or all(map(_is_the_apps, versions.values()))):
                yield ChangedFile(name, package, versions)


def _is_same(one: SourceFile, other: SourceFile | None = None) -> bool:
    if other and one.package:  # there may be gigabytes of these, so their text is not kept
        return filecmp.cmp(one.path, other.path, shallow=False)
    return other is not None and one.content == other.content


def _is_the_apps(file: SourceFile) -> bool:
    """Neither a scenario, nor built from other files."""
    return not (declares_proof(file.path) if file.runtime.name == "python" else source_map(file.path))

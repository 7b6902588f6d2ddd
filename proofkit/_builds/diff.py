"""What head changes."""

import codecs
import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from proofkit._builds.git import Git
from proofkit._builds.mentions import mentioned
from proofkit._builds.repository import Repository
from proofkit._builds.sides import Sides
from proofkit._scenario.select import declares_proof

_HAS_A_STRING = re.compile(r"^(?!\s*(import|from|#)).*['\"]")
_HUNK = re.compile(rb"@@ -\S+ \+(\d+)(?:,(\d+))? @@")


def changed_lines(sides: Sides) -> dict[str, set[int]]:
    """Head's new or changed lines, by path. Where lines were only removed, it is the line before them."""
    for side in (sides.base, sides.head):
        side.revision.complete()
    return _parse(_diff(sides, "--patch", "--unified=0", "--find-renames", "--no-prefix", "--ignore-submodules"))


def changed_files(sides: Sides) -> dict[str, str]:
    """By path, git's letter for what head does: A if it adds the file, and D if it deletes it."""
    records = os.fsdecode(_diff(sides, "-z", "--name-status")).split("\0")
    return dict(zip(records[1::2], records[::2], strict=False))


def changes_only_scenarios(sides: Sides, scenario: Path, its_files: Collection[Path], targets: Collection[str]) -> bool:
    """Whether the app is the same on both sides, because all that head changes belongs to scenarios."""
    if sides.base.commit.tree == sides.head.commit.tree:
        return True
    if not scenario.is_relative_to(sides.root):
        return False
    changed = {sides.root / path: status for path, status in changed_files(sides).items()}
    others = [file for file in changed if file not in its_files]
    if not all(map(declares_proof, others)):
        return False
    # What base does not have, its app cannot depend on.
    edited = [file for file, status in changed.items() if file in its_files and file != scenario and status != "A"]
    return not any_is_the_apps(sides, edited, [*its_files, *others], targets)


def any_is_the_apps(
    sides: Sides, files: Collection[Path], its_files: Collection[Path], targets: Collection[str]
) -> bool:
    """Whether one of these `files` of a scenario, such as a module that it imports, is the app's too.

    It is if one of the `targets` lies in it, if the scenario names it as it would in a command, or if any file that is
    no scenario's names it.
    """
    names = {file.parent.name if file.stem == "__init__" else file.stem for file in files}
    texts = (file.read_text(errors="replace") for file in its_files if file.suffix == ".py" and file.is_file())
    quoted = [*targets, *(line for text in texts for line in text.splitlines() if _HAS_A_STRING.search(line))]
    if any(re.search(rf"\b{re.escape(name)}(?:\.py|:|['\" ]|$)", line) for name in names for line in quoted):
        return True
    beside = (each for folder in {file.parent for file in files} for each in folder.glob("*.py"))
    scenarios = {*its_files, *filter(declares_proof, beside)}
    apart_from = [str(file.relative_to(sides.root)) for file in scenarios if file.is_relative_to(sides.root)]
    return bool(mentioned(sides.head, names, apart_from))


@contextlib.contextmanager
def both_sides(sides: Sides) -> Iterator[Git]:
    """Git over the objects of base and of head."""
    base, head = sides.base.revision.repository, sides.head.revision.repository
    both = Repository(head.work, head.object_format)
    both.include(*base.git_dirs, *head.git_dirs)
    with both.view() as git:
        yield git


def _diff(sides: Sides, *options: str) -> bytes:
    with both_sides(sides) as git:
        return git.raw("diff-tree", "-r", *options, sides.base.commit.tree, sides.head.commit.tree)


def _parse(patch: bytes) -> dict[str, set[int]]:
    changed: dict[str, set[int]] = {}
    path, in_header = None, False
    for line in patch.split(b"\n"):
        if line.startswith(b"diff --git "):
            path, in_header = None, True
        elif in_header and line.startswith(b"+++ "):  # later on, this would be an added line that starts with ++
            path, in_header = _path(line[4:]), False
        elif path and (hunk := _HUNK.match(line)):
            first = max(int(hunk[1]), 1)
            changed.setdefault(path, set()).update(range(first, first + max(int(hunk[2] or 1), 1)))
    return changed


def _path(spelt: bytes) -> str | None:
    spelt = spelt.removesuffix(b"\t")
    if spelt.startswith(b'"'):
        spelt = codecs.decode(spelt[1:-1], "unicode_escape").encode("latin-1")
    return None if spelt == b"/dev/null" else os.fsdecode(spelt)

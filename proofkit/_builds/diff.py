"""What head changes."""

import codecs
import os
import re

from proofkit._builds.remote import Unreachable
from proofkit._builds.repository import Repository
from proofkit._builds.sides import Sides
from proofkit._builds.source import Revision, Source, Supplied
from proofkit._errors import ProofkitError

_HUNK = re.compile(rb"@@ -\S+ \+(\d+)(?:,(\d+))? @@")


def changed_lines(sides: Sides) -> dict[str, set[int]]:
    """Head's new or changed lines, by path. Where lines were only removed, it is the line before them."""
    base, head = _revision(sides.base), _revision(sides.head)
    both = Repository(head.repository.work, head.repository.object_format)
    for revision in (base, head):
        try:
            revision.repository.complete(revision.id)
        except Unreachable as refusal:
            raise ProofkitError(f"Cannot fetch the files of {revision.id[:7]} to compare them ({refusal}).") from None
        both.include(*revision.repository.git_dirs)
    with both.view() as git:
        options = ("-r", "--patch", "--unified=0", "--find-renames", "--no-prefix", "--ignore-submodules")
        return _parse(git.raw("diff-tree", *options, sides.base.commit.tree, sides.head.commit.tree))


def _revision(source: Source) -> Revision:
    origin = source.origin.revision if isinstance(source.origin, Supplied) else source.origin
    assert isinstance(origin, Revision)
    return origin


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

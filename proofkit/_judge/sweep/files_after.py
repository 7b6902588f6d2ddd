"""The files that a test is left with when it ends at a failure. They count only where the sides differ."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from attrs import frozen

from proofkit._evidence.cell import Cell
from proofkit._judge.sweep.hidden_errors import is_expendable

_PASSING = re.compile(r"(?i)(lock|te?mp|pid|journal|-wal|-shm)[^/]*$|/\{random\}$")
_TEMPORARY = re.compile(r"\$TMPDIR/[^/]+")


class Difference(NamedTuple):
    file: str
    state: Literal["left", "gone"]  # a member of Observed

    def __str__(self) -> str:
        return f"{self.file} is {'left behind' if self.state == 'left' else 'removed before the failure, and so lost'}"


@frozen
class FilesAfter:
    left: frozenset[str]  # new, and not left by a run with no failure
    tidied: frozenset[str]  # new, and taken away again
    temporaries: int  # what the temporary folder holds. Its names may be random without looking so
    gone: frozenset[str]  # removed before the failure came
    kept: frozenset[str]  # still there when it came

    @classmethod
    def of(cls, cell: Cell, control: Cell) -> Self:
        assert cell.aftermath
        accesses = [call.access for call in cell.trace if call.access and call.access.kind == "file"]
        left, gone = set(cell.aftermath.left), set(cell.aftermath.gone)
        return cls(
            left=_needed(left.difference(control.aftermath.left if control.aftermath else ())),
            tidied=_needed({each.subject for each in accesses if each.on == "create"} - left),
            temporaries=sum(bool(_TEMPORARY.fullmatch(file)) for file in left),
            gone=_needed(file for file in gone if not _PASSING.search(file)),
            kept=_needed({each.subject for each in accesses} - gone),
        )

    def worse_than(self, other: "FilesAfter") -> Difference | None:
        if lost := self.gone & other.kept:
            return Difference(min(lost), "gone")
        has_more = self.temporaries > other.temporaries
        stray = [file for file in self.left if (has_more if _TEMPORARY.fullmatch(file) else file in other.tidied)]
        return Difference(min(stray), "left") if stray else None


def _needed(files: Iterable[str]) -> frozenset[str]:
    return frozenset(file for file in files if not is_expendable(file))

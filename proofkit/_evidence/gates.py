"""A test or lint command compared across both commits: test-gates/ID.json."""

from collections.abc import Iterator
from typing import Literal

from attrs import frozen

from proofkit._evidence.plan import Commit, Plan


@frozen(kw_only=True)
class GateFailure:
    """A test that failed on at least one side. Without JUnit XML, the whole command is one test."""

    test: str
    status: Literal["new", "changed", "shared", "fixed", "gone"]  # "gone": failed on base, and head does not run it
    base: str | None = None  # the failure's signature there
    head: str | None = None


@frozen(kw_only=True)
class NewTest:
    """What one of head's tests did on base."""

    test: str
    on_base: Literal["fails", "import-error", "passes", "skipped"]
    detail: str = ""


@frozen(kw_only=True)
class GateResult:
    id: str  # unique to this run, and its file's name
    command: str
    base: Commit
    head: Commit
    by: Literal["junit", "output"]
    base_returncode: int
    head_returncode: int
    passed: int = 0  # on head
    failures: tuple[GateFailure, ...] = ()
    new_tests: tuple[NewTest, ...] = ()
    warnings: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()  # why finding no new failure would mean nothing

    @property
    def regressed(self) -> bool:
        return any(failure.status in ("new", "changed") for failure in self.failures)

    def other_commits(self, plan: Plan) -> Iterator[str]:
        """Why it says nothing about the change that `plan` proves."""
        for side, ours, theirs in (("base", self.base, plan.base), ("head", self.head, plan.head)):
            if ours.tree != theirs.tree:
                names = (ours.sha, theirs.sha) if ours.sha != theirs.sha else (ours.tree, theirs.tree)
                yield (
                    f"{side} is {names[0][:7]} for the gate `{self.command}` and {names[1][:7]} for the proof; "
                    "run both on the same commits"
                )

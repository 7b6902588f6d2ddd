"""A test or lint command compared across both commits: test-gates/ID.json."""

from typing import Literal

from attrs import frozen

from proofkit._evidence.plan import Commit


@frozen(kw_only=True)
class Failure:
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
    failures: tuple[Failure, ...] = ()
    new_tests: tuple[NewTest, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def regressed(self) -> bool:
        return any(failure.status in ("new", "changed") for failure in self.failures)

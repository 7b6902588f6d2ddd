"""What came of a happy path that ran under a fault."""

from typing import Any

from attrs import frozen


@frozen(kw_only=True)
class Observed:
    """What `run.observe` saw.

    `harms` are the kinds of harm that one run can show: "death", "hang", "long wait", "endless retries",
    "no recovery", "leak", "wrong value", "damaged", "hidden error", "unhandled error" and "stray file"; and in a page
    "false success", "lost input", "blank page", "endless spinner" and "uncaught error". `trouble` describes the first
    of the first five, or a server that cannot start again.
    `unreported` names the checks that failed although the app had answered as if all were well.
    """

    values: dict[str, Any]  # of the checks that the happy path reached
    held: list[str]
    stopped: str | None  # the error that ended the happy path early
    failed_steps: list[str]  # such as "POST /orders"
    harms: list[str]
    trouble: str | None
    unreported: list[str]
    left: list[str]  # the new files that `tests` made, and that are still there
    gone: list[str]  # the files with content that `tests` had removed when the failure came
    links: dict[str, bool]  # by name, whether it carries HTTP

    def value(self, check: str) -> Any:
        """The value that the happy path found for one of its checks, or None if it did not get that far."""
        return self.values.get(check)

    def holds(self, check: str) -> bool:
        """Whether the happy path made that check, and it held."""
        return check in self.held

"""What came of a happy path that ran under a fault."""

from typing import Any

from attrs import frozen

NOTE = "observed"  # a sweep's cell keeps it as a note of this name


@frozen(kw_only=True)
class Observed:
    """What `run.observe` saw.

    `trouble` is what no outage excuses: a server that dies, hangs, retries without end, stays broken or cannot start
    again. `unreported` names the checks that failed although the app had answered as if all were well.
    """

    values: dict[str, Any]  # of the checks that the happy path reached
    held: list[str]
    stopped: str | None  # the error that ended the happy path early
    trouble: str | None
    unreported: list[str]
    links: dict[str, bool]  # by name, whether it carries HTTP

    def value(self, check: str) -> Any:
        """The value that the happy path found for one of its checks, or None if it did not get that far."""
        return self.values.get(check)

    def holds(self, check: str) -> bool:
        """Whether the happy path made that check, and it held."""
        return check in self.held

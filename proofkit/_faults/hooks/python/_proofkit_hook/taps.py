"""Handing a function's results to the driver."""

from __future__ import annotations

from .reports import append_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .reports import Reports


class Tap:
    def __init__(self, tap: dict[str, Any], reports: Reports) -> None:
        self._id: str = tap["id"]
        self._values: str = tap["values"]
        self._reports = reports

    def saw(self, value: object) -> None:
        """A call that raised gives the tap itself."""
        if value is not self:
            try:
                append_line(self._values, {"value": value})
            except Exception as error:
                self._reports.error(self._id, f"a result could not be recorded: {type(error).__name__}")

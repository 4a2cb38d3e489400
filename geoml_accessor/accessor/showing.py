"""Maps and the report."""

from typing import TYPE_CHECKING

from geoml_accessor.accessor.topic import Topic

if TYPE_CHECKING:
    from geoml_accessor.display.report import Report


class Showing(Topic):
    """Maps and the report."""

    def report(self) -> "Report":
        """Return the report on the steps so far."""
        from geoml_accessor.display.report import Report

        return Report(self._frame)

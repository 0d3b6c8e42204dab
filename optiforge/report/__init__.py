"""Figures, and the offline HTML page that holds them."""

from optiforge.report.model import write_report

__all__ = ["write_report"]

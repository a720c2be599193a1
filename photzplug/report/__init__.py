"""The report on held-out scores, and the figure of single sources."""

from photzplug.report.page import write_report
from photzplug.report.single import plot_sources

__all__ = ["plot_sources", "write_report"]

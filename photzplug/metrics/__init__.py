"""Scores of P(z) against true redshifts."""

from photzplug.metrics.figures import tabulate

__all__ = ["tabulate"]

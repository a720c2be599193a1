"""Scoring finished P(z) files against a table of true redshifts."""

from photzplug.commands.evaluate.scores import evaluate, write_evaluation

__all__ = ["evaluate", "write_evaluation"]

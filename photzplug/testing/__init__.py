"""Checks that a plugin keeps its contract, for its author's tests."""

from photzplug.testing.conformance import check_plugin
from photzplug.testing.samples import example_sources

__all__ = ["check_plugin", "example_sources"]

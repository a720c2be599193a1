"""The command line. It parses and prints; each command imports its work only when it runs."""

from photzplug.cli import distributions, evaluating, examining, producing, starting
from photzplug.cli.app import app, main

__all__ = ["app", "distributions", "evaluating", "examining", "main", "producing", "starting"]

"""Draws the mock population of the built-in SED model: see docs/sed-population.md."""

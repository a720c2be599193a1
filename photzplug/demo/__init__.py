"""A simulated field, with template fits, for the demo, the tests and the benchmarks."""

from photzplug.demo.eazy import write_eazy
from photzplug.demo.field import write_field
from photzplug.demo.fitting import FIT_GRID, LIBRARIES, chi_square
from photzplug.demo.survey import Simulation, simulate

__all__ = [
    "FIT_GRID",
    "LIBRARIES",
    "Simulation",
    "chi_square",
    "simulate",
    "write_eazy",
    "write_field",
]

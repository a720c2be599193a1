"""How a band's `filter` key becomes its curve."""

from photzplug.filters.resolving import resolve
from photzplug.filters.spec import FilterSpec

__all__ = ["FilterSpec", "resolve"]

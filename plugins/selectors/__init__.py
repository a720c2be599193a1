"""The built-in ways to pick out a population."""

from photzplug import Selector, hookimpl


@hookimpl
def photzplug_selectors() -> list[type[Selector]]:
    """The built-in selectors."""
    from .infrared import Donley, Stern2005, Stern2012
    from .listed import ColumnCut, Crossmatch
    from .xray import Xray

    return [ColumnCut, Crossmatch, Donley, Stern2005, Stern2012, Xray]

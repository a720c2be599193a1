"""Hybrid photometric redshifts for surveys full of AGN.

The public names are listed in __init__.pyi. They load on first use, so the command starts quickly.
"""

import lazy_loader

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version

        return version(__name__)
    return _public(name)

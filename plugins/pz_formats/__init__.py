"""Readers of other codes' P(z) files, and of our own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from photzplug import hookimpl

if TYPE_CHECKING:
    from photzplug import PzFormat


@hookimpl
def photzplug_pz_formats() -> list[type[PzFormat]]:
    from .arrays import NamedArrays
    from .bpz import Bpz
    from .eazy import Eazy
    from .eazy_py import EazyPy
    from .eazy_pype import EazyPype
    from .eazy_text import EazyText
    from .gpzpp import GpzPlusPlus
    from .lephare import LePhare
    from .own import OwnOutput
    from .qp import Qp
    from .table import GaussianTable

    eazy_family: list[type[PzFormat]] = [Eazy, EazyText, EazyPy, EazyPype]
    return [*eazy_family, LePhare, Bpz, Qp, GpzPlusPlus, OwnOutput, GaussianTable, NamedArrays]

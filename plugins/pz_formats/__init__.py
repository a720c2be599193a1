"""Readers of other codes' P(z) files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from photzplug import hookimpl

if TYPE_CHECKING:
    from photzplug import PzFormat


@hookimpl
def photzplug_pz_formats() -> list[type[PzFormat]]:
    from .eazy import Eazy

    return [Eazy]

"""The built-in SED model: photometric redshifts from filter curves, with or without spectra."""

from __future__ import annotations

from typing import TYPE_CHECKING

from photzplug import hookimpl

if TYPE_CHECKING:
    from photzplug import Deriver, Estimator


@hookimpl
def photzplug_estimators() -> list[type[Estimator]]:
    from photzplug.plugins.sed.estimator import SedEstimator

    return [SedEstimator]


@hookimpl
def photzplug_derivers() -> list[type[Deriver]]:
    from photzplug.plugins.sed.deriver import RestFrame

    return [RestFrame]

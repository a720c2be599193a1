"""Self-calibration: zero points, scatter and the prior, from the photometry alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from photzplug import Sources
from photzplug.plugins.sed import bands, prior
from photzplug.plugins.sed.matches import Matches
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Noise, Photometry
from photzplug.plugins.sed.parameters import Parameters
from photzplug.plugins.sed.passbands import Passbands
from photzplug.plugins.sed.population import Population
from photzplug.plugins.sed.projection import Projection
from photzplug.plugins.sed.settings import Settings

if TYPE_CHECKING:
    from photzplug import FilterCurve

MIN_DRAWS = 600


def uncalibrated(
    sources: Sources,
    filters: Mapping[str, FilterCurve],
    population: Population,
    z_max: float | None,
    settings: Settings,
) -> SedModel:
    """The population through these filters, with the catalogue's zero points taken as right."""
    projection = Projection(population, Passbands.build(filters, population, z_max, settings))
    names = list(filters)
    reference = names.index(sources.reference_band) if sources.reference_band in names else -1
    parameters = Parameters.initial(projection, settings)
    noise = Noise.measure(sources, names, settings)
    return SedModel(projection, parameters, reference, noise, settings)


def sample(model: SedModel, sources: Sources, rng: np.random.Generator) -> Photometry:
    """The rows to calibrate on: a bounded number, each with a colour."""
    order = rng.permutation(np.flatnonzero(~sources.excluded))
    flux, error = model.read(sources[order[: 5 * model.settings.sample_rows]])
    usable = np.flatnonzero(np.count_nonzero(error, axis=1) > 1)[: model.settings.sample_rows]
    return flux[usable], error[usable]


def self_calibrate(model: SedModel, survey: Photometry, rng: np.random.Generator) -> SedModel:
    """Stochastic EM: draw a component and a redshift for each source, and fit to the draws."""
    if not len(survey[0]):
        return model
    settings, start = model.settings, model.parameters
    # A small sample is drawn from several times, and each draw counts for less.
    repeats = -(-MIN_DRAWS // len(survey[0]))
    flux, error = (np.tile(values, (repeats, 1)) for values in survey)
    for _ in range(settings.stages):
        for _ in range(settings.rounds):
            rows = model.rows(flux, error)
            matches = Matches.drawn(model, rows, rng)
            matches.share[:] /= repeats
            fits = list(matches.fits(model, rows))
            model = model.changed(
                keep_tables=True,
                **bands.fit_offsets(model, fits),
                **bands.fit_scatter(model, fits, start),
                **prior.reweigh(model, rows, matches),
            )
        model = model.changed()
    return model

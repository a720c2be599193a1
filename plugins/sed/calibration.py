"""Self-calibration: zero points, scatter and the prior, from the photometry alone."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from photzplug import Sources
from photzplug.plugins.sed import bands, prior
from photzplug.plugins.sed.matches import Matches
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.parameters import Parameters
from photzplug.plugins.sed.passbands import Passbands
from photzplug.plugins.sed.photometry import Noise, Photometry
from photzplug.plugins.sed.population import Population
from photzplug.plugins.sed.projection import Projection
from photzplug.plugins.sed.settings import Settings

if TYPE_CHECKING:
    from photzplug import FilterCurve

MIN_BANDS = 2
MAX_REPEATS = 20
MAX_STARTS = 4
NEARLY_WORST = 0.7  # a bad band raises its neighbours' scatter too, but by less than this share


def uncalibrated(
    sources: Sources,
    filters: Mapping[str, FilterCurve],
    population: Population,
    settings: Settings,
) -> SedModel:
    """The population through these filters, with the catalogue's zero points taken as right."""
    projection = Projection(population, Passbands.build(filters, population, settings))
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
    """Calibrate, and start again whenever a band turns out to have misled the others.

    A band with a wild offset starts at that offset. One that scatters too widely is left out.
    """
    if not len(survey[0]):
        return model
    settings, start = model.settings, model
    for _ in range(MAX_STARTS):
        model = _iterate(start, survey, rng)
        scatter = model.parameters.scatter * (start.parameters.error_scale > 0)
        hopeless = scatter > max(settings.worst_scatter, NEARLY_WORST * scatter.max())
        offsets = model.relative_offsets
        wild = abs(offsets - start.parameters.offsets) > settings.worst_offset
        if hopeless.any() and np.count_nonzero(scatter) - hopeless.sum() >= MIN_BANDS:
            start = start.changed(
                scatter=np.where(hopeless, scatter, start.parameters.scatter),
                error_scale=start.parameters.error_scale * ~hopeless,
            )
        elif wild.any() and not start.parameters.offsets.any():
            start = start.changed(keep_tables=True, offsets=offsets * wild)
        else:
            break
    return model


def _iterate(model: SedModel, survey: Photometry, rng: np.random.Generator) -> SedModel:
    """Stochastic EM: draw a component and a redshift for each source, and fit to the draws."""
    settings, start = model.settings, model.parameters
    # A small sample is drawn from several times, and each draw counts for less.
    repeats = max(1, round(min(settings.sample_rows / len(survey[0]), MAX_REPEATS)))
    flux, error = (np.tile(values, (repeats, 1)) for values in survey)
    for _ in range(settings.stages):
        steps = []
        for _ in range(settings.rounds):
            rows = model.rows(flux, error)
            matches = Matches.drawn(model, rows, rng)
            matches.share[:] /= repeats
            fits = list(matches.fits(model, rows))
            steps.append(
                bands.fit_offsets(model, fits)
                | bands.fit_scatter(model, fits, start)
                | prior.reweigh(model, rows, matches)
            )
            model = model.changed(keep_tables=True, **steps[-1])
        model = model.changed()
    # Each step carries the noise of its draws, and their mean has less.
    return model.changed(**{name: np.mean([step[name] for step in steps], 0) for name in steps[0]})

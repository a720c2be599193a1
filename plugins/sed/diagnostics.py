"""What the report and `plot` show of the SED model: offsets, residuals and best SEDs."""

from __future__ import annotations

import numpy as np

from photzplug import BestSed, InputError, Sources
from photzplug.plugins.sed import learning
from photzplug.plugins.sed.matches import Matches
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Photometry, Rows
from photzplug.toolkit import MAGS_PER_LN_FLUX

RESIDUAL_EDGES = np.geomspace(900, 3e5, 59)  # Angstrom, 0.1 apart in ln wavelength
MIN_PER_BIN = 10
MAX_NOISE = 0.2  # in ln flux, of a cell whose residual is shown


def summarise(
    model: SedModel, photometry: Photometry, matches: Matches
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Two tables, in magnitudes of the catalogue less the model.

    Returns:
        By band: `pivot`, `offset`, its `error`, the `scatter` beyond the stated errors, and the
        `error_scale` on those. By rest `wavelength`: the `median`, `low` (16%) and `high` (84%) of
        the well-measured residuals from their components' means, and their `count`.
    """
    parameters, pivots = model.parameters, model.projection.passbands.pivots
    fits = list(matches.fits(model, model.rows(*photometry)))
    offsets = {
        "pivot": pivots,
        "offset": -MAGS_PER_LN_FLUX * model.relative_offsets,
        "error": MAGS_PER_LN_FLUX * learning.offset_errors(model, fits),
        "scatter": MAGS_PER_LN_FLUX * parameters.scatter,
        "error_scale": parameters.error_scale,
    }
    cells = [np.empty((3, 0))]
    for fit in fits:
        amplitude = model.settings.amplitude_variance * fit.pull.sum(axis=1, keepdims=True)
        columns = pivots / np.exp(fit.u)[:, None], amplitude - fit.residual, fit.share[:, None]
        shown = (fit.noise > 0) & (fit.noise < MAX_NOISE**2)
        cells.append(np.array(np.broadcast_arrays(*columns))[:, shown])
    wavelength, residual, share = np.hstack(cells)
    places, lines = np.digitize(wavelength, RESIDUAL_EDGES) - 1, []
    for place, centre in enumerate(np.sqrt(RESIDUAL_EDGES[1:] * RESIDUAL_EDGES[:-1])):
        values, weights = MAGS_PER_LN_FLUX * residual[places == place], share[places == place]
        if weights.sum() >= MIN_PER_BIN:
            levels = np.quantile(values, [0.5, 0.16, 0.84], weights=weights, method="inverted_cdf")
            lines.append([centre, *levels, weights.sum()])
    names = "wavelength", "median", "low", "high", "count"
    return offsets, dict(zip(names, np.reshape(lines, (-1, len(names))).T, strict=True))


def irreconcilable(model: SedModel) -> list[str]:
    """A note on each band that lies far from the model, or scatters widely about it."""
    settings, notes = model.settings, []
    for i, band in enumerate(model.projection.passbands.bands):
        offset, scatter = model.relative_offsets[i], model.parameters.scatter[i]
        fate = "counts for little" if model.parameters.error_scale[i] else "is left out"
        if scatter > settings.worst_scatter:
            notes.append(
                f"Band {band} scatters by {MAGS_PER_LN_FLUX * scatter:.2f} mag about the model, "
                f"beyond its errors, and so {fate}. Check its filter curve and its column."
            )
        elif abs(offset) > settings.worst_offset:
            notes.append(
                f"Band {band} is {MAGS_PER_LN_FLUX * abs(offset):.2f} mag "
                f"{'brighter' if offset > 0 else 'fainter'} than the SED model expects, which is "
                "allowed for. Check its unit, its filter curve, and that it is AB and not Vega."
            )
    return notes


def best_sed(model: SedModel, source: Sources, z: float) -> BestSed:
    """The mean SED of the likeliest component at `z`, given the photometry of one source."""
    population, passbands = model.projection.population, model.projection.passbands
    if len(source) != 1 or not 0 <= z <= model.grid.z[-1]:
        raise InputError(f"give one source, and a redshift from 0 to {model.grid.z[-1]:.3g}")
    observed = model.rows(*model.read(source))
    if not observed.n_observed[0]:
        raise InputError(f"source {source.ids[0]} has no photometry in a band with a filter")
    bad = model.posterior(observed).bad_band[0]
    error = observed.error * (np.arange(len(passbands.bands)) != bad)
    rows = Rows.anchored(observed.flux, error, model.reference, model.settings)
    u = np.log1p([z])
    fit = max(Matches.at(model, rows, u).fits(model, rows), key=lambda fit: fit.share[0])

    k, parameters = fit.component, model.parameters
    theta = parameters.shift[k] + population.lever(k, u) * parameters.evolution[k]
    theta = theta + parameters.covariance[k] @ (fit.pull[0] @ fit.response[0])
    rest = np.exp(population.ln_sed[k] + theta @ population.basis(k))
    node = int(np.rint(u[0] / passbands.u[1]))
    model_flux = np.empty(len(passbands.bands))
    for band in range(len(model_flux)):
        pixels, weights = passbands.rest_weights(band, slice(node, node + 1), len(rest))
        model_flux[band] = weights[0] @ rest[pixels]
    rest[: passbands.transmission.shape[1]] *= passbands.transmission[node]

    residual, noise = rows.residuals(np.log(model_flux.clip(1e-30))[None], model.settings.strong)
    level = np.average(residual[0], weights=1 / (noise[0] + parameters.scatter**2))
    zero_point = np.exp((parameters.offsets - model.relative_offsets)[0])
    scale = zero_point * np.exp(rows.ln_anchor[0] + level) / max(model_flux[rows.anchor[0]], 1e-30)
    seen = np.where(observed.error[0] > 0, zero_point, np.nan)
    return BestSed(
        component=population.names[k],
        wavelength=np.exp(population.ln_wavelength + u),
        f_nu=scale * rest,
        bands=passbands.bands,
        pivots=passbands.pivots,
        model_flux=scale * model_flux,
        flux=seen * observed.flux[0],
        error=seen * observed.error[0],
        bad_band=passbands.bands[bad] if bad >= 0 else None,
    )

"""Learning a survey's selection: weights on the counts, by component, redshift and luminosity."""

from __future__ import annotations

import numpy as np
import scipy

from photzplug.plugins.sed.matches import Matches
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Rows
from photzplug.plugins.sed.population import STAR
from photzplug.plugins.sed.projection import Projection
from photzplug.toolkit import MAGS_PER_LN_FLUX

TYPICAL_ROWS = 40
EVERY = 4  # the prior is summed over one node in this many
SWEEPS = 3


def reweigh(model: SedModel, rows: Rows, matches: Matches) -> dict[str, np.ndarray]:
    """Weights under which the prior, at the rows' magnitudes, expects what was matched.

    Iterative scaling: each weight becomes (found + a) / (expected without it + a), which is its
    mean under a gamma prior worth a rows. Counts are smoothed in redshift and in luminosity.
    """
    projection, settings, old = model.projection, model.settings, model.parameters
    u, magnitudes = projection.passbands.u, projection.population.absolute_magnitudes
    classes = _classes(projection)
    smooth = old.redshift_weights, old.luminosity_weights
    weights = [old.component_weights.copy(), *(np.pad(w, [(0, 1), (0, 0)]) for w in smooth)]
    kernels = {
        1: _smoother(u, settings.prior_u_width),
        2: _smoother(magnitudes, settings.prior_magnitude_width),
    }

    def tally(term: int, bins: list[np.ndarray], amounts: np.ndarray) -> np.ndarray:
        like = weights[term]
        return np.bincount(bins[term], amounts.ravel(), like.size).reshape(like.shape)

    nodes = np.rint(matches.u / u[1]).astype(int)
    matched = _bins(projection, rows, matches.row, matches.component, nodes)
    found = [tally(term, matched, matches.share) for term in range(3)]
    prior, bins = _prior(model, _typical(rows, matches))
    for _ in range(SWEEPS):
        for term in range(3):
            due = tally(term, bins, prior) * matches.share.sum() / len(prior)
            if term:
                seen, expected = (
                    x @ kernels[term] for x in (found[term], due / np.exp(weights[term]))
                )
                target = np.log((seen + settings.prior_rows) / (expected + settings.prior_rows))
                target[STAR] = 0
            else:
                target = _by_component(weights[0], found[0], due, classes, settings.prior_rows)
            prior *= np.exp(target - weights[term]).ravel()[bins[term]].reshape(prior.shape)
            prior /= prior.sum(axis=1, keepdims=True)
            weights[term] = target
        # Only sums of weights matter. Unless their levels are pinned they drift apart, and the
        # empty bins, whose weights stay at 0, would gain on the rest.
        for term in kernels:
            level = (found[term] * weights[term]).sum(axis=1) / (found[term].sum(axis=1) + 1)
            weights[term] -= level[:, None]
            weights[0] += level[classes]
        weights[0] -= np.average(weights[0], weights=found[0])
    return {
        "component_weights": weights[0],
        "redshift_weights": weights[1][:STAR],
        "luminosity_weights": weights[2][:STAR],
    }


def _by_component(
    weights: np.ndarray, found: np.ndarray, due: np.ndarray, classes: np.ndarray, rows: float
) -> np.ndarray:
    """A component's weight shrinks toward its class's, and that hardly at all."""
    same, unweighted = classes[:, None] == classes, due / np.exp(weights)
    level = np.log((same @ found + 1) / (same @ unweighted + 1))
    return np.asarray(level + np.log((found + rows) / (unweighted * np.exp(level) + rows)))


def _classes(projection: Projection) -> np.ndarray:
    return np.append(projection.population.classes, np.full(len(projection.star_ln_flux), STAR))


def _bins(
    projection: Projection, rows: Rows, row: np.ndarray, component: np.ndarray, node: np.ndarray
) -> list[np.ndarray]:
    """The flat places of these cells among the weights by component, redshift and luminosity."""
    n_components, n_nodes, _ = projection.ln_flux.shape
    magnitudes = projection.population.absolute_magnitudes
    brightest = projection.ln_flux[component.clip(max=n_components - 1), node, rows.anchor[row]]
    steps = (brightest - rows.ln_anchor[row]) * MAGS_PER_LN_FLUX / np.diff(magnitudes)[0]
    luminosity = np.rint(steps).astype(int).clip(0, len(magnitudes) - 1)
    kind = _classes(projection)[component]
    places = component, kind * n_nodes + node, kind * len(magnitudes) + luminosity
    return [place.ravel() for place in np.broadcast_arrays(*places)]


def _prior(model: SedModel, rows: Rows) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each row's prior on a thinned set of cells, and the `_bins` of those."""
    projection, ln_prior = model.projection, model.mixture.ln_prior(rows).astype(float)
    n_cells = projection.ln_flux[..., 0].size
    ln_prior[:, :n_cells] += np.log(EVERY)
    cells = np.r_[EVERY // 2 : n_cells : EVERY, n_cells : ln_prior.shape[1]]
    bins = _bins(projection, rows, np.arange(len(rows))[:, None], *projection.locate(cells))
    return scipy.special.softmax(ln_prior[:, cells], axis=1), bins


def _typical(rows: Rows, matches: Matches) -> Rows:
    """Rows at even quantiles of the anchors and their magnitudes."""
    order = np.lexsort((rows.ln_anchor, rows.anchor))
    counts = np.cumsum(np.bincount(matches.row, matches.share, len(rows))[order])
    quantiles = (np.arange(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS
    return rows[order[np.searchsorted(counts, quantiles * counts[-1])]]


def _smoother(x: np.ndarray, width: float) -> np.ndarray:
    return np.asarray(np.exp(-np.minimum(((x[:, None] - x) / width) ** 2 / 2, 100)))

"""Learning a survey's selection: weights on the counts, by component, redshift and luminosity."""

from __future__ import annotations

import numpy as np
from scipy.special import softmax

from photzplug import MAGS_PER_LN_FLUX
from photzplug.plugins.sed.matches import Matches
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Rows
from photzplug.plugins.sed.population import STAR

TYPICAL_ROWS = 40
EVERY = 4  # the prior is summed over one node in this many
SWEEPS = 3


def reweigh(model: SedModel, rows: Rows, matches: Matches) -> dict[str, np.ndarray]:
    """Weights under which the prior, at the rows' magnitudes, expects what was matched.

    Iterative scaling: each weight becomes (found + a) / (expected without it + a), which is its
    mean under a gamma prior worth a rows. Counts are smoothed in redshift and in luminosity.
    """
    projection, settings, old = model.projection, model.settings, model.parameters
    n_components, n_nodes, _ = projection.ln_flux.shape
    u, magnitudes = projection.passbands.u, projection.population.absolute_magnitudes
    classes = np.append(projection.population.classes, STAR)

    def bins(part: Rows, row: np.ndarray, component: np.ndarray, node: np.ndarray) -> list[np.ndarray]:
        ln_flux = projection.ln_flux[component.clip(max=n_components - 1), node, part.anchor[row]]
        fainter = (ln_flux - part.ln_anchor[row]) * MAGS_PER_LN_FLUX / np.diff(magnitudes)[0]
        luminosity = np.rint(fainter).astype(int).clip(0, len(magnitudes) - 1)
        kind = classes[component]
        places = component, kind * n_nodes + node, kind * len(magnitudes) + luminosity
        return [place.ravel() for place in np.broadcast_arrays(*places)]

    found = bins(rows, matches.row, matches.component, np.rint(matches.u / u[1]).astype(int))
    typical = _typical(rows, matches)
    ln_prior = model.mixture.ln_prior(typical)
    n_cells = n_components * n_nodes
    cells = np.arange(EVERY // 2, n_cells + EVERY, EVERY)  # the last stands for all stars
    stars = np.logaddexp.reduce(ln_prior[:, n_cells:], axis=1) - np.log(EVERY)
    prior = softmax(np.column_stack([ln_prior[:, cells[:-1]], stars]).astype(float), axis=1)
    expected = bins(typical, np.arange(len(typical))[:, None], *np.divmod(cells, n_nodes))

    def tally(places: np.ndarray, amounts: np.ndarray, like: np.ndarray) -> np.ndarray:
        return np.bincount(places, amounts.ravel(), like.size).reshape(like.shape)

    def rescale(term: int, change: np.ndarray) -> None:
        weights[term] += change
        prior[:] *= np.exp(change).ravel()[expected[term]].reshape(prior.shape)
        prior[:] /= prior.sum(axis=1, keepdims=True)

    with_stars = [(0, 1), (0, 0)]
    weights = [
        old.component_weights.copy(),
        np.pad(old.redshift_weights, with_stars),
        np.pad(old.luminosity_weights, with_stars),
    ]
    kernels = [
        np.eye(len(classes)),
        _smoother(u, settings.prior_u_width),
        _smoother(magnitudes, settings.prior_magnitude_width),
    ]
    seen = [tally(f, matches.share, w) for f, w in zip(found, weights, strict=True)]
    scale, a = matches.share.sum() / len(typical), settings.prior_rows
    same_class = (classes[:, None] == classes) / np.bincount(classes)[classes]
    for _ in range(SWEEPS):
        for term, kernel in enumerate(kernels):
            due = scale * tally(expected[term], prior, weights[term])
            centre = 0.0
            if term == 0:  # a component shrinks toward its class, and a class hardly at all
                level = same_class @ weights[0]
                total = classes[:, None] == classes
                centre = np.log((total @ seen[0] + 1) / (total @ due / np.exp(level) + 1))
            unweighted = due * np.exp(centre - weights[term])
            target = centre + np.log((seen[term] @ kernel + a) / (unweighted @ kernel + a))
            if term:
                target[STAR] = 0
            rescale(term, target - weights[term])
    return {
        "component_weights": weights[0],
        "redshift_weights": weights[1][:STAR],
        "luminosity_weights": weights[2][:STAR],
    }


def _typical(rows: Rows, matches: Matches) -> Rows:
    """Rows at even quantiles of the anchors and their magnitudes."""
    order = np.lexsort((rows.ln_anchor, rows.anchor))
    counts = np.cumsum(np.bincount(matches.row, matches.share, len(rows))[order])
    quantiles = (np.arange(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS
    return rows[order[np.searchsorted(counts, quantiles * counts[-1])]]


def _smoother(x: np.ndarray, width: float) -> np.ndarray:
    return np.asarray(np.exp(-np.minimum(((x[:, None] - x) / width) ** 2 / 2, 100)))

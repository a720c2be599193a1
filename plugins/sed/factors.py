"""Factor analysis: each cell's covariance reduced to a diagonal and a few factors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from photzplug._ext.sed import STRIDE
from photzplug._ext.sed_factors import improved

# Steps of EM from a guess, and then from the factors of a node nearby. With fewer, JWST's and
# ZFOURGE's scatter grows. Where P(z) come from the whole covariances, rough factors will do.
FIRST_STEPS, NEAR_STEPS = 80, 8
ROUGH_STEPS = 24, 2
POOLED_STEPS = 6  # from a guess; pooled cells need only guide the search
GUESSED_LOADING, GUESSED_VARIANCE = 0.03, 0.005  # EM lowers a variance sooner than it raises one


class Covariances(NamedTuple):
    """diag(own) + response spread response' + common common'. The first two are for each cell."""

    own: np.ndarray
    response: np.ndarray
    spread: np.ndarray | None = None
    common: np.ndarray | None = None


def factorised(
    covariances: Covariances, pivots: np.ndarray, rank: int, n_steps: int = FIRST_STEPS
) -> np.ndarray:
    """Each band's variance and loadings, of shape (cells, bands, 1 + rank).

    The search starts from loadings that are cosines along the bands.
    """
    phases = np.pi * (np.argsort(np.argsort(pivots)) + 0.5) / len(pivots)
    start = np.empty((*covariances.own.shape, 1 + rank), np.float32)
    start[..., 0], start[..., 1] = covariances.own + GUESSED_VARIANCE, 1
    start[..., 2:] = GUESSED_LOADING * np.cos(np.outer(phases, np.arange(1, rank)))
    return improved(start, n_steps, *covariances)


def along_redshift(
    means: np.ndarray,
    covariances: Covariances,
    pivots: np.ndarray,
    rank: int,
    triangles: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The means, variances and loadings of one component's nodes, and of runs of them pooled.

    A pooled cell has the covariance of its run's mixture, with the amplitude left out of the track.
    `triangles`, if given, is filled with the nodes' whole covariances, as in a dense block.
    """
    own, response = (values[STRIDE // 2 :: STRIDE] for values in covariances[:2])
    first, near = (FIRST_STEPS, NEAR_STEPS) if triangles is None else ROUGH_STEPS
    start = factorised(covariances._replace(own=own, response=response), pivots, rank, first)
    fine = improved(start.repeat(STRIDE, axis=0), near, *covariances, triangles)

    runs, run_means = (a.reshape(-1, STRIDE, *a.shape[1:]) for a in (fine, means[..., None]))
    centres = run_means.mean(axis=1)
    track = run_means - centres[:, None]
    track -= track.mean(axis=2, keepdims=True)
    terms = np.concatenate([runs[..., 1:], track], axis=3).swapaxes(1, 2) * STRIDE**-0.5
    terms = terms.reshape(*terms.shape[:2], -1)
    pooled = factorised(Covariances(runs[..., 0].mean(axis=1), terms), pivots, rank, POOLED_STEPS)
    return np.dstack([means, fine]), np.dstack([centres, pooled])

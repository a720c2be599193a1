"""The kernel's tables: each cell's covariance reduced to a diagonal and a few factors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from photzplug._ext.sed import (
    DENSE_BANDS,
    LANES,
    MOST_BINS,
    RANKS,
    STRIDE,
    Mixture,
    aligned,
    expanded,
)
from photzplug.plugins.sed.parameters import Parameters, diagonal
from photzplug.plugins.sed.population import STAR
from photzplug.plugins.sed.projection import Projection, in_blocks
from photzplug.plugins.sed.settings import Settings
from photzplug.toolkit import MAGS_PER_LN_FLUX

FACTOR_STEPS = 3
MIN_VARIANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Tables:
    """Cells in blocks, as the kernel's headers describe.

    Attributes:
        fine: (blocks, bands, 2 + rank, lanes): means, variances and loadings. Stars end it.
        coarse: The same for pooled nodes, and dense if `dense` is given.
        packing: The fine block that each pair of coarse cells stands for.
        dense: `fine` with whole covariances, if the bands are few enough for that to pay.
        rough: With many bands, the coarse cells and the stars as dense blocks of a few bins.
        rough_bins: Each band's bin there.
        coarse_bins: Each band's bin in `coarse`, if the bands are so many that it has bins too.
    """

    fine: np.ndarray
    coarse: np.ndarray
    packing: np.ndarray
    dense: np.ndarray | None = None
    rough: np.ndarray | None = None
    rough_bins: np.ndarray | None = None
    coarse_bins: np.ndarray | None = None

    @classmethod
    def build(cls, projection: Projection, parameters: Parameters, settings: Settings) -> Tables:
        n_components, _, n_bands = projection.ln_flux.shape
        rank = RANKS[n_bands > settings.few_bands]
        fine, coarse = [], []
        for component in range(n_components):
            mean, covariance, _ = parameters.moments(projection, component, None, settings)
            covariance += settings.amplitude_variance
            means = mean.reshape(-1, STRIDE, n_bands)
            covariances = covariance.reshape(-1, STRIDE, n_bands, n_bands)
            centre, pooled = means.mean(axis=1), covariances.mean(axis=1)
            variance, loadings = factorise(pooled, rank)
            # Neighbouring nodes differ little, so one step from their pooled factors is enough.
            factors = _improve(covariances, variance[:, None], loadings[:, None])
            fine.append(_pack(means, *factors))
            colours = means - means.mean(axis=2, keepdims=True)
            track = colours - colours.mean(axis=1, keepdims=True)
            coarse.append(
                _pack(centre, *factorise(pooled + track.swapaxes(1, 2) @ track / STRIDE, rank))
            )

        response = projection.star_response
        covariance = response @ projection.population.shape_covariance @ response.swapaxes(1, 2)
        covariance += parameters.band_covariance(projection, STAR, settings)
        factors = factorise(covariance + settings.amplitude_variance, rank)
        fine.append(_pack(projection.star_ln_flux, *factors))
        return cls.arranged(_joined(fine), np.concatenate(coarse), projection, settings)

    @classmethod
    def arranged(
        cls, fine: np.ndarray, pooled: np.ndarray, projection: Projection, settings: Settings
    ) -> Tables:
        """From the factors of the nodes and of the pooled nodes, both in the order of the cells."""
        n_bands, packing = fine.shape[1], projection.packing
        pairs = pooled.reshape(len(pooled), -1, STRIDE, LANES // STRIDE).swapaxes(1, 2)
        pairs = pairs[np.divmod(packing.reshape(-1, STRIDE), STRIDE)]
        coarse = np.ascontiguousarray(pairs.swapaxes(1, 2)).reshape(pooled.shape)
        if n_bands <= min(DENSE_BANDS, settings.few_bands):
            return cls(fine, expanded(coarse), packing, dense=expanded(fine))
        if n_bands <= settings.few_bands:
            return cls(fine, _joined([coarse]), packing)
        pivots = projection.passbands.pivots
        rough_bins, coarse_bins = _bins(pivots, DENSE_BANDS), None
        rough = expanded(_binned(np.concatenate([coarse, fine[len(packing) :]]), rough_bins))
        if n_bands >= settings.very_many_bands:
            coarse = _binned(coarse, coarse_bins := _bins(pivots, MOST_BINS))
        return cls(fine, _joined([coarse]), packing, None, rough, rough_bins, coarse_bins)

    def mixture(
        self, projection: Projection, parameters: Parameters, settings: Settings
    ) -> Mixture:
        """The kernel, with the counts reweighted as `parameters` says."""
        population, many = projection.population, self.rough is not None
        counts, stars = weighted_counts(projection, parameters)
        return Mixture(
            self,
            np.concatenate([counts.reshape(-1, *stars.shape[1:]), stars]),
            population.classes.astype(np.intc),
            ln_flux_step=np.diff(population.absolute_magnitudes)[0] / MAGS_PER_LN_FLUX,
            freedom=settings.freedom,
            strong=settings.strong,
            prior_floor=settings.prior_floor,
            cuts=(settings.common_cut, settings.rival_margins[many], settings.prior_cut),
            margins=(settings.margins[many], settings.rough_margin, settings.star_margin),
        )

    def cells(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The means, variances and loadings of these cells."""
        table = self.fine[cells // LANES, :, :, cells % LANES].astype(float)
        return table[..., 0], table[..., 1], table[..., 2:]


def weighted_counts(
    projection: Projection, parameters: Parameters
) -> tuple[np.ndarray, np.ndarray]:
    """The projection's `ln_counts` and `star_ln_counts`, with the survey's selection."""
    classes = projection.population.classes
    own, of_stars = np.split(parameters.component_weights, [len(classes)])
    weights = own[:, None] + parameters.redshift_weights[classes]
    counts = projection.ln_counts + weights.reshape(len(classes), -1, 1, LANES).astype("f4")
    counts += parameters.luminosity_weights[classes, None, :, None].astype("f4")
    return counts, projection.star_ln_counts + of_stars.reshape(-1, 1, LANES).astype("f4")


def factorise(covariance: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Factor analysis: d and L such that diag(d) + L L' is close to each covariance."""
    scale = np.sqrt(0.5 / diagonal(np.linalg.inv(covariance)))[..., None]
    values, vectors = np.linalg.eigh(covariance / scale / scale.swapaxes(-1, -2))
    loadings = (scale * vectors * np.sqrt(np.maximum(values - 1, 0))[..., None, :])[..., -rank:]
    loadings = np.pad(loadings, [(0, 0), (0, 0), (0, rank - loadings.shape[2])])
    variance = diagonal(covariance) - (loadings**2).sum(axis=-1)
    for _ in range(FACTOR_STEPS):
        variance, loadings = _improve(covariance, variance, loadings)
    return variance, loadings


def _improve(
    covariance: np.ndarray, variance: np.ndarray, loadings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One step of parameter-expanded EM (Liu, Rubin & Wu 1998)."""
    weighted = loadings / variance[..., None]
    spread = np.linalg.inv(np.eye(loadings.shape[-1]) + loadings.swapaxes(-1, -2) @ weighted)
    regression = weighted @ spread
    loadings = covariance @ regression
    root = np.linalg.cholesky(spread + regression.swapaxes(-1, -2) @ loadings)
    loadings = loadings @ np.linalg.inv(root).swapaxes(-1, -2)
    variance = diagonal(covariance) - np.einsum("...r,...r->...", loadings, loadings)
    return np.maximum(variance, MIN_VARIANCE), loadings


def _bins(pivots: np.ndarray, most: int) -> np.ndarray:
    """Numbers the bands from 0, by clusters in ln wavelength."""
    tree = scipy.cluster.hierarchy.ward(np.log(pivots)[:, None])
    return np.asarray(scipy.cluster.hierarchy.cut_tree(tree, min(most, len(pivots)))[:, 0])


def _binned(blocks: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """The factors of the ln of each bin's mean flux, to first order."""
    result = np.empty((len(blocks), bins.max() + 1, *blocks.shape[2:]), np.float32)
    for i in range(result.shape[1]):
        own = blocks[:, bins == i]
        ln_sum = np.logaddexp.reduce(own[:, :, 0], axis=1)
        shares = np.exp(own[:, :, 0] - ln_sum[:, None])
        result[:, i, 0] = ln_sum - np.log(own.shape[1])
        result[:, i, 1] = (shares**2 * own[:, :, 1]).sum(axis=1)
        result[:, i, 2:] = (shares[:, :, None] * own[:, :, 2:]).sum(axis=1)
    return result


def _pack(mean: np.ndarray, variance: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    return in_blocks(np.concatenate([mean[..., None], variance[..., None], loadings], -1), axis=-3)


def _joined(tables: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(tables, out=aligned((sum(map(len, tables)), *tables[0].shape[1:])))

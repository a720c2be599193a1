"""The kernel's tables: the cells' means and factors, in the forms that its search needs."""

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
from photzplug.plugins.sed.factors import Covariances, along_redshift, factorised
from photzplug.plugins.sed.parameters import Parameters
from photzplug.plugins.sed.population import STAR
from photzplug.plugins.sed.projection import Projection, in_blocks
from photzplug.plugins.sed.settings import Settings
from photzplug.toolkit import MAGS_PER_LN_FLUX


@dataclass(frozen=True, eq=False)
class Tables:
    """Cells in blocks, as the kernel's headers describe.

    Attributes:
        fine: (blocks, bands, 2 + rank, lanes): means, variances and loadings. Stars end it.
        coarse: The same for pooled nodes, and dense if `dense` is given.
        packing: The fine block that each pair of coarse cells stands for.
        dense: The cells of `fine` with their exact covariances, if the bands are few enough.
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
        population, pivots = projection.population, projection.passbands.pivots
        n_components, n_nodes, n_bands = projection.ln_flux.shape
        rank, n_cells = RANKS[n_bands > settings.few_bands], n_components * n_nodes
        fine = aligned(
            ((n_cells + len(projection.star_ln_flux)) // LANES, n_bands, 2 + rank, LANES)
        )
        pooled, triangles = [], None
        if n_bands <= min(DENSE_BANDS, settings.few_bands):
            triangles = aligned(
                (n_components, n_nodes // LANES, n_bands * (n_bands + 1) // 2, LANES)
            )
        for k, blocks in enumerate(np.split(fine[: n_cells // LANES], n_components)):
            means, of_igm, response = parameters.linearised(projection, k, None, settings)
            own, common = _of_bands(projection, parameters, population.classes[k], settings)
            covariances = Covariances(own + of_igm, response, parameters.covariance[k], common)
            nodes, runs = along_redshift(
                means, covariances, pivots, rank, None if triangles is None else triangles[k]
            )
            blocks[:] = in_blocks(nodes, axis=-3)
            pooled.append(in_blocks(runs, axis=-3))

        means, response = projection.star_ln_flux, projection.star_response
        own, common = _of_bands(projection, parameters, STAR, settings)
        stars = Covariances(
            np.full(means.shape, own), response, population.shape_covariance, common
        )
        factors = factorised(stars, pivots, rank)
        fine[n_cells // LANES :] = in_blocks(np.dstack([means, factors]), axis=-3)
        coarse = _packed(np.concatenate(pooled), projection.packing)
        if triangles is None:
            return cls._of_factors(fine, coarse, projection, settings)
        dense = expanded(fine)
        dense[: n_cells // LANES, n_bands:] = triangles.reshape(-1, *triangles.shape[2:])
        return cls(fine, expanded(coarse), projection.packing, dense)

    @classmethod
    def _of_factors(
        cls, fine: np.ndarray, coarse: np.ndarray, projection: Projection, settings: Settings
    ) -> Tables:
        n_bands, packing = fine.shape[1], projection.packing
        if n_bands <= settings.few_bands:
            return cls(fine, _on_cache_lines(coarse), packing)
        pivots = projection.passbands.pivots
        rough_bins, coarse_bins = _bins(pivots, DENSE_BANDS), None
        rough = expanded(_binned(np.concatenate([coarse, fine[len(packing) :]]), rough_bins))
        if n_bands >= settings.very_many_bands:
            coarse = _binned(coarse, coarse_bins := _bins(pivots, MOST_BINS))
        return cls(fine, _on_cache_lines(coarse), packing, None, rough, rough_bins, coarse_bins)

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
    projection: Projection, parameters: Parameters, blocks: slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """The projection's `ln_counts` in some `blocks`, and `star_ln_counts`, with the selection."""
    classes = projection.population.classes
    own, of_stars = np.split(parameters.component_weights, [len(classes)])
    weights = own[:, None] + parameters.redshift_weights[classes]
    weights = weights.reshape(len(classes), -1, 1, LANES)[:, blocks]
    counts = projection.ln_counts[:, blocks] + weights.astype("f4")
    counts += parameters.luminosity_weights[classes, None, :, None].astype("f4")
    return counts, projection.star_ln_counts + of_stars.reshape(-1, 1, LANES).astype("f4")


def _of_bands(
    projection: Projection, parameters: Parameters, kind: int, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The bands' own variances, and their loadings on the amplitude and on each instrument."""
    own, shared = parameters.band_variances(kind, settings)
    instruments = projection.passbands.instruments
    variances = shared[:, None] * np.eye(instruments.max() + 1)[instruments]
    return own, np.sqrt(np.insert(variances, 0, settings.amplitude_variance, axis=1))


def _packed(pooled: np.ndarray, packing: np.ndarray) -> np.ndarray:
    """Blocks of pooled cells, with their pairs put in the order of `packing`."""
    pairs = pooled.reshape(len(pooled), -1, STRIDE, LANES // STRIDE).swapaxes(1, 2)
    pairs = pairs[np.divmod(packing.reshape(-1, STRIDE), STRIDE)]
    return np.ascontiguousarray(pairs.swapaxes(1, 2)).reshape(pooled.shape)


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


def _on_cache_lines(blocks: np.ndarray) -> np.ndarray:
    result = aligned(blocks.shape)
    result[:] = blocks
    return result

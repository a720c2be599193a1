"""To and from `qp.Ensemble`, the form that Rubin's tools use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from photzplug._ext import pzrows
from photzplug.data.forms import Densities, Gaussians, Histograms, Mixture, Quantiles
from photzplug.data.grid import Grid
from photzplug.data.ids import ID_NAMES, as_ids
from photzplug.data.markers import is_marker
from photzplug.data.pdfs import PDFs
from photzplug.errors import InputError, import_extra
from photzplug.limits import MAX_REDSHIFT

RAIL_POSTERIOR, RAIL_LIKELIHOOD = 1, 2  # in the ancillary column distribution_type
LAST_QUANTILE = 0.9999  # A grid that we choose for an ensemble reaches this in every row.


@dataclass(frozen=True)
class QpForm:
    """What the arrays of a qp ensemble mean, in a file or in memory.

    Args:
        name: The form, a key of `ARRAYS`.
        shared: The nodes, bin edges or levels that all rows share, if the form has any.
        z_range: The redshifts that were searched, for the forms that do not record them.
        likelihood: Whether `interp` rows hold no prior.
    """

    # For each of qp's forms: the array in `meta` that all rows share, and the arrays in `data`.
    ARRAYS: ClassVar[dict[str, tuple[str | None, list[str]]]] = {
        "interp": ("xvals", ["yvals"]),
        "hist": ("bins", ["pdfs"]),
        "norm": (None, ["loc", "scale"]),
        "mixmod": (None, ["means", "stds", "weights"]),
        "quant": ("quants", ["locs"]),
    }

    name: str
    shared: Any = None
    z_range: tuple[float, float] | None = None
    likelihood: bool = False

    @staticmethod
    def says_likelihood(distribution_type: np.ndarray) -> bool | None:
        """Whether RAIL's codes call every row a likelihood, or every row a posterior; else None."""
        codes = np.unique(distribution_type).tolist()
        return (
            codes == [RAIL_LIKELIHOOD] if codes in ([RAIL_POSTERIOR], [RAIL_LIKELIHOOD]) else None
        )

    def densities(self, *tables: np.ndarray) -> Densities:
        """P(z) from the form's arrays of floats, which it may alter. Failed fits are absent."""
        match self.name:
            case "interp" if self.likelihood:
                with np.errstate(divide="ignore"):
                    ln_l = np.log(np.maximum(_without_failures(tables[0]), 0))
                return PDFs.from_ln_likelihood(Grid(self.shared), ln_l)
            case "interp":
                return PDFs.from_density(Grid(self.shared), _without_failures(tables[0]))
            case "hist":
                return Histograms(self.shared, _without_failures(tables[0]))
            case "quant":
                (z,) = tables
                # Rows that were allocated and never filled hold zeros.
                unfilled = (z[:, 0] == z[:, -1]) & ((z[:, 0] <= 0) | is_marker(z[:, 0]))
                z[unfilled | (z[:, -1] < -1)] = np.nan
                return Quantiles(self.shared, z, self.z_range)
        return self._mixture(*tables)

    def _mixture(
        self, means: np.ndarray, sigmas: np.ndarray, weights: np.ndarray | None = None
    ) -> Densities:
        np.copyto(sigmas, np.nan, where=(sigmas <= 0) | is_marker(means))
        if weights is None and self.z_range is None:
            # Calibration widens Gaussians exactly, but loses the far tails of a mixture.
            return Gaussians(means[:, 0], sigmas[:, 0])
        if weights is None:
            return Mixture(np.ones(means.shape, np.float32), means, sigmas, z_range=self.z_range)
        with np.errstate(all="ignore"):
            # One broken component spoils its row, unless it has no weight.
            weights[(weights < 0) | ((weights > 0) & ~np.isfinite(means + sigmas))] = np.nan
            weights /= weights @ np.ones((weights.shape[1], 1), weights.dtype)
        return Mixture(weights, means, sigmas, z_range=self.z_range)


def _without_failures(density: np.ndarray) -> np.ndarray:
    """Rows that peak at 1, with NaN in those that are constant or hold NaN."""
    scaled, present = np.empty(density.shape, np.float32), np.ones(len(density), np.uint8)
    if (row := pzrows.densities(density, False, scaled, present)) is not None:
        raise InputError(f"P(z) goes down to {density[row].min():g}, but it cannot be negative")
    scaled[present == 0] = np.nan
    return scaled


def to_ensemble(pdfs: PDFs, ancil: Mapping[str, np.ndarray]) -> Any:
    qp = import_extra("qp", "qp", "Conversion to qp")
    yvals = np.where(pdfs.present[:, None], pdfs.values.astype(np.float64), np.nan)
    data = {"xvals": pdfs.grid.z, "yvals": yvals, "norm": False, "warn": False}
    return qp.Ensemble(qp.interp, data=data, ancil=dict(ancil))


def from_ensemble(ensemble: Any) -> tuple[Densities, np.ndarray | None]:
    """The P(z), exactly where we have their form and else on a grid, and any ids."""
    ancil = {name.casefold(): values for name, values in (ensemble.ancil or {}).items()}
    id_name = next((name for name in ID_NAMES if name in ancil), None)
    ids = as_ids(np.atleast_1d(ancil[id_name]), f"the ensemble's {id_name}") if id_name else None
    given = {**ensemble.metadata, **ensemble.objdata}
    name = np.ravel(given["pdf_name"]).astype(str)[0]
    if name not in QpForm.ARRAYS:
        return _on_a_grid(ensemble), ids
    shared, columns = QpForm.ARRAYS[name]
    given = {"loc": 0.0, "scale": 1.0} | given  # SciPy's defaults, which qp does not record
    form = QpForm(
        name,
        np.ravel(given[shared]) if shared else None,
        likelihood=bool(QpForm.says_likelihood(ancil.get("distribution_type", np.zeros(1)))),
    )
    return form.densities(*(_table(given[key], ensemble.npdf) for key in columns)), ids


def _table(values: Any, n_rows: int) -> np.ndarray:
    """A fresh array with a row for each source. One number serves them all."""
    array = np.ma.filled(np.ma.asarray(values, np.float64), np.nan)
    return (
        np.full((n_rows, 1), array.item()) if array.size == 1 else array.reshape(n_rows, -1).copy()
    )


def _on_a_grid(ensemble: Any) -> PDFs:
    """The probability in each cell of the default grid, extended as far as the rows reach."""

    def cdf(z: np.ndarray) -> np.ndarray:
        return np.reshape(ensemble.cdf(z), (ensemble.npdf, -1))

    # Not every form of qp can give quantiles.
    ends = np.arange(Grid.uniform().z[-1], MAX_REDSHIFT)
    below = cdf(ends)
    too_low = (below < LAST_QUANTILE * below[:, -1:]).any(axis=0)
    grid = Grid.uniform(z_max=ends[too_low.argmin()])
    masses = np.diff(cdf(grid.cell_edges), axis=1)
    return PDFs.from_density(grid, np.maximum(masses, 0) / grid.weights)

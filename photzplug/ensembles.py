"""To and from `qp.Ensemble`, the form that Rubin's tools use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from photzplug.densities import Densities, Gaussians, Histograms, Mixture, Quantiles
from photzplug.errors import import_extra
from photzplug.grid import Grid
from photzplug.ids import as_ids
from photzplug.pdfs import PDFs

RAIL_LIKELIHOOD = 2  # in the ancillary column distribution_type


def to_ensemble(pdfs: PDFs, ancil: Mapping[str, np.ndarray]) -> Any:
    qp = import_extra("qp", "qp", "Conversion to qp")
    yvals = np.where(pdfs.present[:, None], pdfs.values.astype(np.float64), np.nan)
    data = {"xvals": pdfs.grid.z, "yvals": yvals, "norm": False, "warn": False}
    return qp.Ensemble(qp.interp, data=data, ancil=dict(ancil))


def from_ensemble(ensemble: Any) -> tuple[Densities, np.ndarray | None]:
    """The P(z), exactly where we have their form and else on the default grid, and any ids."""
    ancil = ensemble.ancil or {}
    ids = ancil.get("id")
    ids = None if ids is None else as_ids(np.atleast_1d(ids), "the ensemble's ancil['id']")
    meta = {key: np.ravel(values) for key, values in ensemble.metadata.items()}
    data = {
        key: np.reshape(values, (ensemble.npdf, -1)) for key, values in ensemble.objdata.items()
    }
    match meta["pdf_name"].astype(str)[0]:
        case "interp":
            pdfs = PDFs.from_density(Grid(meta["xvals"]), data["yvals"])
            if np.all(ancil.get("distribution_type", 0) == RAIL_LIKELIHOOD):
                with np.errstate(divide="ignore"):
                    pdfs = PDFs.from_ln_likelihood(pdfs.grid, np.log(pdfs.values))
            return pdfs, ids
        case "norm":
            return Gaussians(data["loc"][:, 0], data["scale"][:, 0]), ids
        case "mixmod":
            return Mixture(data["weights"], data["means"], data["stds"]), ids
        case "hist":
            return Histograms(meta["bins"], data["pdfs"]), ids
        case "quant":
            return Quantiles(meta["quants"], data["locs"]), ids
    grid = Grid.uniform()
    masses = np.diff(np.reshape(ensemble.cdf(grid.cell_edges), (ensemble.npdf, -1)), axis=1)
    return PDFs.from_density(grid, np.maximum(masses, 0) / grid.weights), ids

"""To and from `qp.Ensemble`, the form that Rubin's tools use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from photzplug.densities import Densities, Gaussians, Mixture
from photzplug.errors import import_extra
from photzplug.grid import Grid
from photzplug.ids import as_ids
from photzplug.pdfs import PDFs


def to_ensemble(pdfs: PDFs, ancil: Mapping[str, np.ndarray]) -> Any:
    qp = import_extra("qp", "qp", "Conversion to qp")
    yvals = np.where(pdfs.present[:, None], pdfs.values.astype(np.float64), np.nan)
    data = {"xvals": pdfs.grid.z, "yvals": yvals, "norm": False, "warn": False}
    return qp.Ensemble(qp.interp, data=data, ancil=dict(ancil))


def from_ensemble(ensemble: Any) -> tuple[Densities, np.ndarray | None]:
    """The P(z), exactly where we have their form and else on the default grid, and any ids."""
    ids = (ensemble.ancil or {}).get("id")
    ids = None if ids is None else as_ids(np.atleast_1d(ids), "the ensemble's ancil['id']")
    form = np.ravel(ensemble.metadata["pdf_name"]).astype(str)[0]
    data = {
        key: np.reshape(values, (ensemble.npdf, -1)) for key, values in ensemble.objdata.items()
    }
    if form == "interp":
        return PDFs.from_density(Grid(np.ravel(ensemble.metadata["xvals"])), data["yvals"]), ids
    if form == "norm":
        return Gaussians(data["loc"][:, 0], data["scale"][:, 0]), ids
    if form == "mixmod":
        return Mixture(data["weights"], data["means"], data["stds"]), ids
    grid = Grid.uniform()
    masses = np.diff(np.reshape(ensemble.cdf(grid.cell_edges), (ensemble.npdf, -1)), axis=1)
    bins = np.ravel(ensemble.metadata.get("bins", grid.z))
    density = np.maximum(masses, 0) / grid.weights
    return PDFs.from_density(grid, density, z_range=(bins[0], bins[-1])), ids

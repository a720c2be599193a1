"""The result: n(z) with its uncertainty, as arrays, tables and files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from photzplug.errors import OutputError, import_extra
from photzplug.nz import tables
from photzplug.storage import staging
from photzplug.storage.hdf5 import new_hdf5
from photzplug.storage.names import PROVENANCE
from photzplug.storage.publishing import require_room

if TYPE_CHECKING:
    from astropy.table import Table

FILES = ("nz.fits", "bins.fits", "nz.hdf5", "nz_draws.hdf5", "nz.png", "nz.pdf", PROVENANCE)
_LEVELS = {"l95": 0.025, "l68": 0.16, "u68": 0.84, "u95": 0.975}


@dataclass(eq=False)
class RedshiftDistribution:
    """The n(z) of one or more sets of sources, called bins. `infer_nz` gives one.

    Args:
        labels: What sets each bin apart: its limits or, with no bins, the condition.
        edges: The redshifts between which n(z) is constant.
        density: Sources per unit redshift, of shape (bins, cells).
        draws: Of shape (bins, draws, cells): other n(z) that the sources may have. The bins share
            their errors, so compute a result from draw k of each to get its uncertainty.
        stack: For comparison, `density` with the P(z) summed as they are.
        stack_means: Each bin's mean redshift by `stack`, but without the rounding to cells.
        counts: For each bin: `n_sources`, and of those `n_spectra` and `n_outside_training`.
        notes: Which rows were left out.
        settings: What was asked for.
    """

    labels: list[str]
    edges: np.ndarray
    density: np.ndarray
    draws: np.ndarray
    stack: np.ndarray
    stack_means: np.ndarray
    counts: Mapping[str, np.ndarray]
    notes: list[str] = field(default_factory=list)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def band(self) -> dict[str, np.ndarray]:
        """The limits `l95`, `l68`, `u68` and `u95` of `density`, cell by cell."""
        limits = np.quantile(self.draws, list(_LEVELS.values()), axis=1)
        return dict(zip(_LEVELS, limits, strict=True))

    @property
    def table(self) -> Table:
        """A row for each bin and cell: `z_low`, `z_high`, `nz`, its band, and `stack`."""
        n_bins, n_cells = self.density.shape
        columns = {
            "bin": np.repeat(np.arange(n_bins), n_cells),
            "z_low": np.tile(self.edges[:-1], n_bins),
            "z_high": np.tile(self.edges[1:], n_bins),
            "nz": self.density.ravel(),
            **{f"nz_{name}": limit.ravel() for name, limit in self.band.items()},
            "stack": self.stack.ravel(),
        }
        return tables.described(columns)

    @property
    def summary(self) -> Table:
        """A row for each bin: its counts, `z_mean` with its limits, and `z_mean_of_stack`."""
        rounding = self.stack_means - self._mean(self.stack)
        limits = np.quantile(self._mean(self.draws), list(_LEVELS.values()), axis=1) + rounding
        limit = dict(zip(_LEVELS, limits, strict=True))
        return tables.described({
            "bin": np.arange(len(self.labels)),
            "selection": self._selections,
            **self.counts,
            "z_mean": self._mean(self.density) + rounding,
            "z_mean_error": (limit["u68"] - limit["l68"]) / 2,
            **{f"z_mean_{name}": values for name, values in limit.items()},
            "z_mean_of_stack": self.stack_means,
        })  # fmt: skip

    def to_qp(self) -> Any:
        """A `qp.Ensemble` of histograms, one for each bin, each with an integral of 1."""
        qp = import_extra("qp", "qp", "Conversion to qp")
        data = dict(zip(("bins", "pdfs"), self._even(self.density), strict=True))
        return qp.Ensemble(qp.hist, data=data, ancil=self._ancillary())

    def write(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the tables, the qp files and the figure, whole or not at all.

        Args:
            folder: A folder for them alone.
            overwrite: Replace an earlier n(z) there. No other output is ever replaced.
        """
        from photzplug.nz.figure import draw
        from photzplug.report import drawing

        require_free(folder := Path(folder), overwrite)
        n_bins, n_draws, n_cells = self.draws.shape
        which = {"bin": np.repeat(np.arange(n_bins), n_draws)}
        which["draw"] = np.tile(np.arange(n_draws), n_bins)
        with staging.staged_folder(folder, FILES, {}, overwrite) as stage:
            tables.write(self.table, stage.folder / "nz.fits", self._selections)
            tables.write(self.summary, stage.folder / "bins.fits", self._selections)
            self._write_qp(stage.folder / "nz.hdf5", self.density, self._ancillary())
            self._write_qp(stage.folder / "nz_draws.hdf5", self.draws.reshape(-1, n_cells), which)
            figure = draw(self.labels, self.edges, self.density, self.stack, self.band)
            for file_format in ("png", "pdf"):
                drawing.save(figure, stage.folder / f"nz.{file_format}", file_format)
            staging.sign(stage, nz=dict(self.settings), notes=self.notes)

    @property
    def _selections(self) -> list[str]:
        where = self.settings.get("where")
        return [f"({where}) and {one}" if where and one != where else one for one in self.labels]

    def _normalised(self, density: np.ndarray) -> np.ndarray:
        return density / (density @ np.diff(self.edges))[..., None]

    def _even(self, density: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Edges at equal steps in z, which qp's moments assume, and normalised rows on them."""
        step = self.edges[1]
        edges = step * np.arange(np.ceil(self.edges[-1] / step) + 1)
        below = np.cumsum(self._normalised(density) * np.diff(self.edges), axis=1)
        rows = [np.diff(np.interp(edges, self.edges, np.r_[0, row])) for row in below]
        return edges, np.maximum(rows, 0) / step

    def _mean(self, density: np.ndarray) -> np.ndarray:
        return self._normalised(density) @ np.diff(self.edges**2 / 2)

    def _ancillary(self) -> dict[str, np.ndarray]:
        summary = self.summary
        return {name: np.array(summary[name]) for name in summary.colnames if name != "selection"}

    def _write_qp(self, path: Path, density: np.ndarray, ancil: Mapping[str, np.ndarray]) -> None:
        with new_hdf5(path) as file:
            file["meta/pdf_name"], file["meta/pdf_version"] = [b"hist"], [0]
            edges, file["data/pdfs"] = self._even(density)
            file["meta/bins"] = edges[None]
            for name, values in ancil.items():
                file[f"ancil/{name}"] = values


def require_free(folder: Path, overwrite: bool) -> None:
    """Overwriting replaces all of an earlier output, which must not be the P(z) themselves."""
    signature = folder.expanduser() / PROVENANCE
    if signature.is_file() and "nz" not in staging.read_json(signature):
        raise OutputError(f"{folder} holds another command's output; give n(z) a folder of its own")
    require_room(folder.expanduser(), FILES, overwrite)

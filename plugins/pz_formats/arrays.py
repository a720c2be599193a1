"""Any array of P(z) in an HDF5, FITS or .npz file, under names that the user gives."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import Grid, InputError, PzReader

from .archives import Archive, archive_type, open_archive
from .files import FileFormat, RedshiftRange, grid_of, require_nodes
from .gridded import GridReader, Quantity, prior_note


@dataclass(frozen=True)
class NamedArrays(FileFormat):
    """Arrays that you name, in an HDF5, FITS or .npz file.

    `values` has a row for each source. `z` names the nodes; if the file does not hold
    them, `z_range` gives the first and last of evenly spaced nodes. `ids` is found if it has
    a usual name. Chi-square is a likelihood, and the others hold a prior, unless `likelihood` says.
    """

    name = "array"

    values: str | None = None
    z: str | None = None
    z_range: RedshiftRange | None = None
    ids: str | None = None
    quantity: Quantity = "density"
    likelihood: bool | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        # Only files too damaged to tell whose they are, so that `open` can report the damage.
        # Claiming sound ones would tie with every other format built on these.
        try:
            with open_archive(path):
                return False
        except InputError:
            return archive_type(path) is not None

    def reader(self, path: Path) -> PzReader:
        with open_archive(path) as archive:
            if self.values is None or (self.z is None) == (self.z_range is None):
                raise InputError(
                    f"{path}: give the option 'values', and either 'z' or 'z_range'. "
                    f"Its arrays are: {', '.join(archive.names[:30])}"
                )
            values = archive.array(self.values)
            if len(values.shape) != 2:
                raise InputError(
                    f"{path}: {self.values} has shape {values.shape}, not (sources, redshifts)"
                )
            grid = self._grid(archive, values.shape[1])
            id_name = self.ids or archive.id_name()
            ids = archive.ids(id_name, values.shape[0]) if id_name else None
        likelihood = self.likelihood
        if likelihood is None and self.quantity == "chi2":
            likelihood = True
        return GridReader(
            values,
            grid,
            ids,
            [path],
            f"array {self.values} of {self.quantity}, {prior_note(likelihood)}",
            self.quantity,
            bool(likelihood),
            kind="trained",
        )

    def _grid(self, archive: Archive, width: int) -> Grid:
        require_nodes(archive.path, width)
        if self.z_range:
            return grid_of(archive.path, np.linspace(*self.z_range, width))
        return archive.grid(self.z or "")

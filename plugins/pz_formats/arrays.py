"""Any array of P(z) in an HDF5, FITS or .npz file, under names that the user gives."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import InputError, PzReader
from photzplug.plugins._io.opening import is_archive, open_archive

from .base import FileFormat, RedshiftRange
from .readers import GridReader, Quantity, grid_of, require_nodes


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
            return is_archive(path)

    def reader(self, path: Path) -> PzReader:
        with open_archive(path) as archive:
            if self.values is None or (self.z is None) == (self.z_range is None):
                raise InputError(
                    "give the option 'values', and either 'z' or 'z_range'. "
                    f"Its arrays are: {', '.join(archive.names[:30])}"
                )
            values = archive.array(self.values)
            if len(values.shape) != 2:
                raise InputError(
                    f"{self.values} has shape {values.shape}, not (sources, redshifts)"
                )
            require_nodes(values.shape[1])
            nodes = np.linspace(*self.z_range, values.shape[1]) if self.z_range else None
            grid = grid_of(archive.array(self.z or "") if nodes is None else nodes)
            ids = archive.ids(self.ids, values.shape[0])
        likelihood = (
            True if self.likelihood is None and self.quantity == "chi2" else self.likelihood
        )
        what = f"array {self.values} of {self.quantity}"
        reader = GridReader(path, values, grid, ids, what, self.quantity, kind="trained")
        return reader.note_prior(likelihood)

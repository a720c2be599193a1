"""The reader for every format that gives P(z) by parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import Densities, InputError, MemberKind, PzReader
from photzplug.plugins.files import reading
from photzplug.toolkit import QpForm, is_marker, limits

from .gridded import count_rows
from .stored import LoadedArray, Stored, as_floats


@dataclass(eq=False)
class ParameterReader(PzReader):
    """`arrays` hold the parameters of the `form`, with a row for each source."""

    form: QpForm
    arrays: Sequence[Stored]
    ids: np.ndarray | None
    files: Sequence[Path]
    description: str
    kind: MemberKind = "trained"

    def __post_init__(self) -> None:
        first, shapes = self.arrays[0], [array.shape for array in self.arrays]
        if len(set(shapes)) > 1 or len(first.shape) > 2 or 0 in first.shape[1:]:
            raise InputError(f"{self.files[0]} is damaged: its parameters have shapes {shapes}")
        if first.row_values > limits.MAX_GRID_NODES:
            raise InputError(
                f"{self.files[0]} claims {first.row_values:,} parameters a row, "
                f"but the limit is {limits.MAX_GRID_NODES:,}"
            )
        self.n_rows = count_rows(self.files[0], first, self.ids)

    def read(self, rows: np.ndarray) -> Densities:
        path = self.files[0]
        tables = [as_floats(path, array[rows]).reshape(len(rows), -1) for array in self.arrays]
        with reading(path):
            return self.form.densities(*tables)


def gaussian_reader(
    path: Path, ids: np.ndarray | None, mean: np.ndarray, sigma: np.ndarray, description: str
) -> PzReader:
    """For two columns of a table. They are kept in memory, where they take no more than the ids."""
    usable = (mean > -1) & (sigma > 0) & (np.maximum(mean, sigma) < limits.MAX_REDSHIFT)
    usable &= ~(is_marker(mean) | is_marker(sigma))
    if len(usable) and not usable.any():
        raise InputError(
            f"{path} has no row with both a redshift and an uncertainty above 0, "
            f"so it gives no P(z). The first row has {mean[0]:g} and {sigma[0]:g}"
        )
    arrays = [LoadedArray(np.where(usable, x, np.nan).astype(np.float32)) for x in (mean, sigma)]
    return ParameterReader(QpForm("norm"), arrays, ids, [path], description)

"""The ensembles of qp, as RAIL writes them, in HDF5 or FITS."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import InputError, PzReader, Quantiles
from photzplug.plugins._io.archive import Archive
from photzplug.plugins._io.opening import open_archive
from photzplug.plugins._io.stored import Stored
from photzplug.toolkit import Ids, QpForm

from .base import FileFormat, RedshiftRange
from .readers import TAKEN, GridReader, ParameterReader, grid_of, require_width

VERSION_ATTRIBUTE = "photzplug_format_version"  # marks our own output


@dataclass(frozen=True)
class Qp(FileFormat):
    """A qp ensemble of type interp, hist, norm, mixmod or quant, such as RAIL's output.

    `likelihood` is for interp, and `z_range` for the types that do not record what was searched.
    `ids` is the column of `ancil` that holds them, if it has no usual name.
    """

    name = "qp"

    likelihood: bool | None = None
    z_range: RedshiftRange | None = None
    ids: str | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        with open_archive(path) as archive:
            return archive.has("meta/pdf_name") and VERSION_ATTRIBUTE not in archive.attributes()

    def reader(self, path: Path) -> PzReader:
        with open_archive(path) as archive:
            name, arrays, ids = ensemble(archive, self.ids)
            if name == "interp":
                likelihood, says = self.likelihood, "ancil/distribution_type"
                if likelihood is None and archive.has(says):
                    likelihood = QpForm.says_likelihood(archive.array(says).whole())
                grid = grid_of(archive.array("meta/xvals"))
                reader = GridReader(path, arrays[0], grid, ids, "qp interp", z_range=self.z_range)
                reader.kind = "trained"
                return reader.note_prior(likelihood)
            if self.likelihood:
                raise InputError(f"{path} is qp {name}; only interp can be read as a likelihood")
            form = form_of(archive, name, arrays[0], self.z_range)
        return ParameterReader(path, form, arrays, ids, f"qp {name}, {TAKEN}")


def ensemble(
    archive: Archive, id_column: str | None = None
) -> tuple[str, list[Stored], Ids | None]:
    """The type, its arrays of parameters, and the ids."""
    label = archive.small("meta/pdf_name")[0]
    name = (label.decode("utf-8", "replace") if isinstance(label, bytes) else str(label)).strip()
    if name not in QpForm.ARRAYS:
        raise InputError(
            f"it is a qp file of type {name[:40]!r}, but only {', '.join(QpForm.ARRAYS)} are read. "
            "Convert it with qp.convert(ensemble, 'interp', xvals=...)"
        )
    arrays = [archive.array(f"data/{column}") for column in QpForm.ARRAYS[name][1]]
    return (
        name,
        arrays,
        archive.ids(id_column and f"ancil/{id_column}", arrays[0].shape[0], "ancil"),
    )


def form_of(archive: Archive, name: str, first: Stored, z_range: RedshiftRange | None) -> QpForm:
    """A form other than interp, checked against the `first` of its arrays."""
    shared = None
    if name == "hist":
        shared = grid_of(archive.array("meta/bins")).z
        require_width(first, len(shared) - 1)
    elif name == "quant":
        shared = archive.small("meta/quants").astype(np.float64)
        Quantiles(shared, np.empty((0, first.row_values)))
    elif name == "norm":
        require_width(first, 1)
    return QpForm(name, shared, z_range)

"""The ensembles of qp, as RAIL writes them, in HDF5 or FITS."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from photzplug import InputError, PzReader, Quantiles
from photzplug.plugins.files import reading
from photzplug.toolkit import QpForm

from .archives import Archive, open_archive
from .files import FileFormat, RedshiftRange
from .gridded import GridReader, prior_note
from .parametric import ParameterReader
from .stored import Stored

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
                likelihood = (
                    _says_likelihood(archive) if self.likelihood is None else self.likelihood
                )
                return GridReader(
                    arrays[0],
                    archive.grid("meta/xvals"),
                    ids,
                    [path],
                    f"qp interp, {prior_note(likelihood)}",
                    likelihood=bool(likelihood),
                    kind="trained",
                    z_range=self.z_range,
                )
            if self.likelihood:
                raise InputError(f"{path} is qp {name}; only interp can be read as a likelihood")
            form = QpForm(name, z_range=self.z_range)
            if name == "hist":
                form = QpForm(name, archive.grid("meta/bins").z)
                _require_width(path, arrays[0], len(form.shared) - 1)
            elif name == "quant":
                form = quantile_form(archive, arrays[0], self.z_range)
            elif name == "norm":
                _require_width(path, arrays[0], 1)
        description = f"qp {name}, {prior_note(None)}"
        return ParameterReader(form, arrays, ids, [path], description)


def ensemble(
    archive: Archive, id_column: str | None = None
) -> tuple[str, list[Stored], np.ndarray | None]:
    """The type, its arrays of parameters, and the ids."""
    if not archive.has("meta/pdf_name"):
        raise InputError(f"{archive.path} is not a qp file: it has no meta/pdf_name")
    label = archive.small("meta/pdf_name")[0]
    name = (label.decode("utf-8", "replace") if isinstance(label, bytes) else str(label)).strip()
    if name not in QpForm.ARRAYS:
        raise InputError(
            f"{archive.path} is a qp file of type {name[:40]!r}, but only "
            f"{', '.join(QpForm.ARRAYS)} are read. "
            "Convert it with qp.convert(ensemble, 'interp', xvals=...)"
        )
    arrays = [archive.array(f"data/{column}") for column in QpForm.ARRAYS[name][1]]
    id_name = f"ancil/{id_column}" if id_column else archive.id_name("ancil")
    return name, arrays, archive.ids(id_name, arrays[0].shape[0]) if id_name else None


def quantile_form(archive: Archive, redshifts: Stored, z_range: RedshiftRange | None) -> QpForm:
    levels = archive.small("meta/quants").astype(np.float64)
    with reading(archive.path):
        Quantiles(levels, np.empty((0, redshifts.row_values)))
    return QpForm("quant", levels, z_range)


def _require_width(path: Path, array: Stored, width: int) -> None:
    if array.row_values != width:
        raise InputError(
            f"{path} is damaged: rows of {width} values cannot have shape {array.shape}"
        )


def _says_likelihood(archive: Archive) -> bool | None:
    if not archive.has("ancil/distribution_type"):
        return None
    return QpForm.says_likelihood(archive.array("ancil/distribution_type").whole())

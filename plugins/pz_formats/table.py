"""Any table with a redshift and its uncertainty for each source."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from photzplug import InputError, PzReader, TableReader, open_table
from photzplug.toolkit import (
    ID_NAMES,
    as_numbers,
    find_column,
    first_present,
    read_column,
    read_ids,
    with_id,
)

from . import lines
from .base import FileFormat
from .readers import gaussian_reader

# In order of preference, in lower case.
REDSHIFTS = ("z_phot", "zphot", "photo_z", "photoz", "z_photo", "z_mean", "redshift", "z")
SIGMAS_OF = ("{}_sigma", "sigma_{}", "{}_std", "{}_err", "{}_error", "{}err", "e_{}", "err_{}")
ANY_SIGMA = ("sigma", "sigma_z", "z_sigma", "z_std", "z_err", "zerr", "z_error")


@dataclass(frozen=True)
class GaussianTable(FileFormat):
    """A table of ids, redshifts and standard deviations, read as Gaussians.

    `id`, `z` and `sigma` name the columns, if they do not have usual names.
    """

    name = "table"
    priority = -1  # Many codes' own catalogues are such tables.

    id: str | None = None
    z: str | None = None
    sigma: str | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        start = lines.top(path, 1 << 18)
        names = list(set(re.findall(r"[a-z]\w*", start.lower())))
        # Opening a text table may mean reading it all, so its header is glanced at first.
        if "\0" not in start and set(names).isdisjoint(REDSHIFTS):
            return False
        if start.startswith("{"):  # JSON, such as our own provenance, may name the columns
            return False
        with suppress(InputError):  # Then its words decide, and `open` will name the damage.
            names = list(open_table(path).columns)
        folded = {name.casefold() for name in names}
        return not folded.isdisjoint(ID_NAMES) and _usual_pair(folded) is not None

    def reader(self, path: Path) -> PzReader:
        table = open_table(path)
        z_name, sigma_name = self._pair(table)
        table = with_id(table, self.id, str(path))
        id_name = find_column(table, self.id) if self.id else first_present(table, ID_NAMES)
        ids = read_ids(table, id_name, str(path)) if id_name else None
        mean, sigma = (
            as_numbers(read_column(table, n), f"column {n!r}") for n in (z_name, sigma_name)
        )
        description = f"Gaussians from the columns {z_name} and {sigma_name}"
        return gaussian_reader(path, ids, mean, sigma, description)

    def _pair(self, table: TableReader) -> list[str]:
        folded = {name.casefold() for name in table.columns}
        z, sigma = self.z, self.sigma
        if z is None:
            z = (_usual_pair(folded, sigma) or [None])[0]
        if z is not None and sigma is None:
            sigma = _sigma_of(find_column(table, z).casefold(), folded)
        if z is None or sigma is None:
            raise InputError(
                "name the columns of the redshift and its standard deviation with the "
                f"options 'z' and 'sigma'. Its columns are: {', '.join(table.columns[:30])}"
            )
        return [find_column(table, name) for name in (z, sigma)]


def _usual_pair(columns: set[str], sigma: str | None = None) -> tuple[str, str] | None:
    for z in REDSHIFTS:
        if z in columns and not (z == "z" and _z_is_a_band(columns)):
            # A lesser name beside this one is some other redshift, such as a spectrum's.
            sigma = sigma or _sigma_of(z, columns)
            return (z, sigma) if sigma else None
    return None


def _sigma_of(z: str, columns: set[str]) -> str | None:
    names = [pattern.format(z) for pattern in SIGMAS_OF]
    if z == "z" or not ("z" in columns or _z_is_a_band(columns)):
        names += ANY_SIGMA
    return next((name for name in [*names, "sigma"] if name in columns), None)


def _z_is_a_band(columns: set[str]) -> bool:
    return not columns.isdisjoint(["g", "r", "i", "r_err", "i_err"])

"""The two tables of n(z), whose columns say what they are in astropy and in TOPCAT."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

if TYPE_CHECKING:
    from astropy.table import Table

_LIMITS = {"l95": "Lower 95%", "l68": "Lower 68%", "u68": "Upper 68%", "u95": "Upper 95%"}
_MEANINGS = {
    "bin": ("The bin's number, from 0", "meta.id"),
    "z_low": ("Lower edge of the cell", "src.redshift;stat.min"),
    "z_high": ("Upper edge of the cell", "src.redshift;stat.max"),
    "nz": ("Sources per unit redshift", "src.density"),
    "stack": ("nz with the P(z) summed as they are", "src.density"),
    "selection": ("The condition that defines the bin", "meta.note"),
    "n_sources": ("Sources in the bin", "meta.number"),
    "n_spectra": ("Those with a spectroscopic redshift", "meta.number"),
    "n_outside_training": ("Those with none, outside the training data", "meta.number"),
    "z_mean": ("Mean redshift", "src.redshift;stat.mean"),
    "z_mean_error": ("Half the distance between the 68% limits", "stat.error;src.redshift"),
    "z_mean_of_stack": ("z_mean with the P(z) summed as they are", "src.redshift;stat.mean"),
} | {
    f"{name}_{limit}": (f"{words} limit of {name}", f"{ucd};stat.percentile")
    for name, ucd in (("nz", "src.density"), ("z_mean", "src.redshift"))
    for limit, words in _LIMITS.items()
}


def described(columns: Mapping[str, ArrayLike]) -> Table:
    """An astropy Table of these `columns`, with their descriptions."""
    from astropy.table import Table

    return Table(columns, descriptions=[_MEANINGS[name][0] for name in columns])


def write(table: Table, path: Path, labels: Sequence[str]) -> None:
    """Write a `table` as FITS, which every build of TOPCAT reads, with the bins' `labels`."""
    from astropy.io import fits

    texts = [label.replace("≤", "<=").encode("unicode_escape").decode() for label in labels]
    table = table.copy()
    if "selection" in table.colnames:
        table.replace_column("selection", texts)
    hdu = fits.table_to_hdu(table)
    for place, name in enumerate(table.colnames, 1):
        hdu.header[f"TCOMM{place}"], hdu.header[f"TUCD{place}"] = _MEANINGS[name]
    hdu.header.update({f"BIN{place}": text for place, text in enumerate(texts)})
    hdu.writeto(path)

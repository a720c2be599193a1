"""The public fields that the SED model is refined and scored on, and the sources they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.table import Table
from scipy.spatial import KDTree

import photzplug
from photzplug import Sources
from photzplug.inputs.joined_catalog import Partition, ReadSettings
from photzplug.plugin_host import calls

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "fields"
NAMES = (
    "stripe82", "atlas", "quasars", "boss", "stripe82x", "zfourge", "jwst", "hdfn", "cosmos2020",
    "sdss_stars",
)  # fmt: skip
BLANKED = ("stripe82", "atlas", "quasars")  # their rows without z_spec are a hidden test
SDSS = ("stripe82", "quasars", "boss", "stripe82x", "sdss_stars")
SAME_POSITION = np.radians(2 / 3600)
SAME_MAGNITUDE = 0.03  # in each of griz, where nothing else is known
SIMILAR_MAGNITUDE, SAME_REDSHIFT = 0.2, 0.004  # the latter in ln(1 + z)


@dataclass(frozen=True, eq=False)
class Field:
    """`directions` are unit vectors, or None if the catalogue has no positions."""

    name: str
    sources: Sources
    directions: np.ndarray | None
    table: Table

    @classmethod
    def load(cls, folder: Path) -> Field:
        config = photzplug.load_config(folder / "filters.toml")
        table = Table.read(folder / "catalog.fits")
        selectors = {name: choice.create() for name, choice in config.populations.items()}
        columns = [name for selector in selectors.values() for name in selector.required_columns()]
        opened = Partition("", table).open(ReadSettings(config.spec, columns))
        sources = calls.with_populations(selectors, opened.read(0, len(opened))[0])
        directions = None
        if "ra" in table.colnames:
            ra, dec = (np.radians(np.asarray(table[name], float)) for name in ("ra", "dec"))
            directions = np.c_[np.cos(ra) * np.cos(dec), np.sin(ra) * np.cos(dec), np.sin(dec)]
        return cls(folder.name, sources, directions, table)


def load_all(folder: Path = FOLDER) -> dict[str, Field]:
    return {name: Field.load(folder / name) for name in NAMES}


def withheld(field: Field, fields: Mapping[str, Field], without: Sequence[str]) -> np.ndarray:
    """The rows that may be a source of a field left out, or one whose redshift is hidden."""
    found = np.zeros(len(field.sources), bool)
    for name, other in fields.items():
        known = np.isfinite(other.sources.z_spec)
        if name != field.name and name in (*without, *BLANKED):
            found |= _twins(field, other, ~known, by_redshift=False)
        if name in without:
            found |= _twins(field, other, known, by_redshift=True)
    return found


def _twins(field: Field, other: Field, rows: np.ndarray, by_redshift: bool) -> np.ndarray:
    """Matches by position or, between SDSS catalogues that give none, by magnitudes."""
    if field.directions is not None and other.directions is not None:
        mine, theirs = field.directions / SAME_POSITION, other.directions / SAME_POSITION
    elif field.name in SDSS and other.name in SDSS:
        mine, theirs = (_fingerprints(f.sources, by_redshift) for f in (field, other))
    else:
        return np.zeros(len(field.sources), bool)
    theirs = theirs[rows & np.isfinite(theirs).all(axis=1)]
    mine = np.nan_to_num(mine, nan=1e9)
    return np.isfinite(KDTree(theirs).query(mine, p=np.inf, distance_upper_bound=1)[0])


def _fingerprints(sources: Sources, by_redshift: bool) -> np.ndarray:
    magnitudes = sources.magnitudes[:, sources.band_indices("griz")]
    if not by_redshift:
        return magnitudes / SAME_MAGNITUDE
    return np.c_[magnitudes / SIMILAR_MAGNITUDE, np.log1p(sources.z_spec) / SAME_REDSHIFT]

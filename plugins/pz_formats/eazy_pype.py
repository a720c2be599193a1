"""The combined P(z) that eazy-pype writes (Duncan et al. 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from photzplug import PzReader
from photzplug.plugins._io.opening import open_archive

from .base import FileFormat
from .companions import (
    INEXACT_SHARE,
    Listing,
    companion,
    disagreement,
    off_peak,
    refuse_companion,
    require_same_run,
)
from .readers import GridReader, grid_of

MERGED_PZ, MERGED_CATALOG = "pz_all_hb.hdf", "photoz_all_merged.fits"
CATALOG_COLUMNS = ("1/z1_median", "1/za_hb")


@dataclass(frozen=True)
class EazyPype(FileFormat):
    """eazy-pype's pz_all_hb.hdf, or one block's HB_pz.npz.

    `catalog` is a table with the ids of the rows, in their order.
    """

    name = "eazy-pype"

    catalog: Path | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        with open_archive(path) as archive:
            is_pz = len(archive.names) == 2 and archive.has("Pz", "zgrid")
            return is_pz or archive.has(*CATALOG_COLUMNS)

    def reader(self, path: Path) -> PzReader:
        with open_archive(path) as archive:
            if archive.has(*CATALOG_COLUMNS):
                refuse_companion(path, "eazy-pype's catalogue", [MERGED_PZ], MERGED_PZ)
            values, grid = archive.array("Pz"), grid_of(archive.array("zgrid"))
        # Its priors, calibration and combination were all fitted on spectra.
        reader = GridReader(path, values, grid, None, "eazy-pype combined P(z)", kind="trained")
        catalog = self.catalog or path.with_name(MERGED_CATALOG)
        if self.catalog or catalog.exists():
            listing = Listing(companion(catalog, "the ids", "catalog"), reader)
            # The median of the main peak need not be its top, but P(z) cannot be low there.
            if (z := listing.sample("z1_median")) is not None:
                off = off_peak(reader, listing.rows, z, exact=False, height=0.05)
                require_same_run(path, catalog, disagreement(off, "z1_median", INEXACT_SHARE))
        return reader

"""The combined P(z) that eazy-pype writes (Duncan et al. 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from photzplug import PzReader

from .archives import Archive, open_archive
from .companions import (
    INEXACT_SHARE,
    Listing,
    disagreement,
    off_peak,
    require_same_run,
    sample_rows,
)
from .files import FileFormat, companion, refuse_companion
from .gridded import GridReader

MERGED_PZ, MERGED_CATALOG = "pz_all_hb.hdf", "photoz_all_merged.fits"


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
            return (len(archive.names) == 2 and archive.has("Pz", "zgrid")) or _is_catalog(archive)

    def reader(self, path: Path) -> PzReader:
        with open_archive(path) as archive:
            if _is_catalog(archive):
                instead = [path.with_name(MERGED_PZ)]
                refuse_companion(path, "eazy-pype's catalogue", instead, MERGED_PZ)
            values, grid = archive.array("Pz"), archive.grid("zgrid")
        # Its priors, calibration and combination were all fitted on spectra.
        reader = GridReader(values, grid, None, [path], "eazy-pype combined P(z)", kind="trained")
        catalog = self.catalog or path.with_name(MERGED_CATALOG)
        if self.catalog or catalog.exists():
            reader.files = [path, companion(path, catalog, "the ids", "catalog")]
            listing, rows = Listing(catalog, path, len(reader)), sample_rows(len(reader))
            reader.ids = listing.ids
            # The median of the main peak need not be its top, but P(z) cannot be low there.
            if (z := listing.numbers("z1_median", rows)) is not None:
                off = off_peak(reader, rows, z, exact=False, height=0.05)
                require_same_run(path, catalog, disagreement(off, "z1_median", INEXACT_SHARE))
        return reader


def _is_catalog(archive: Archive) -> bool:
    return archive.has("1/z1_median", "1/za_hb")

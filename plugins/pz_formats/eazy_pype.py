"""The combined P(z) that eazy-pype writes (Duncan et al. 2018)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from photzplug import PzReader

from .archives import Archive, open_archive
from .files import FileFormat, companion, refuse_companion
from .gridded import GridReader
from .listings import listed_ids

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
        ids, files, catalog = None, [path], self.catalog or path.with_name(MERGED_CATALOG)
        if self.catalog or catalog.exists():
            files.append(companion(path, catalog, "the ids", "catalog"))
            ids = listed_ids(catalog, path, values.shape[0])
        # Its priors, calibration and combination were all fitted on spectra.
        return GridReader(values, grid, ids, files, "eazy-pype combined P(z)", kind="trained")


def _is_catalog(archive: Archive) -> bool:
    return archive.has("1/z1_median", "1/za_hb")

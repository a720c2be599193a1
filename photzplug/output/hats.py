"""The summary of a HATS catalogue, as a HATS catalogue on the same pixels."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from photzplug.contracts import OutputColumn
from photzplug.inputs.joined_catalog import Partition
from photzplug.output.summary_file import Columns, Parts, write_parquet
from photzplug.storage.names import HATS
from photzplug.storage.staging import replacing

_PIXEL = re.compile(r"(.*)/dataset/(Norder=(\d+)/Dir=\d+/Npix=(\d+))(/[^/]+|\.[^/]+)")
_INDEX = "_healpix_29"


@dataclass(frozen=True)
class Pixel:
    """One file of the input, the columns that place its rows on the sky, and its summary's file."""

    source: Path
    placing: Sequence[str]
    target: Path

    def write(self, parts: Parts, described: Mapping[str, OutputColumn]) -> None:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self.source) as file:
            places = file.read([name for name in self.placing if name in file.schema_arrow.names])
        taken = {name.casefold() for name in places.column_names}

        def placed() -> Iterator[Columns]:
            start = 0
            for part in parts():
                rows, start = places.slice(start, len(part["id"])), start + len(part["id"])
                own = {name: v for name, v in part.items() if name.casefold() not in taken}
                yield {name: rows[name].to_numpy() for name in rows.column_names} | own

        self.target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.target) as path:
            write_parquet(path, placed, len(places), described)


@dataclass(frozen=True)
class Hats:
    """An input's `properties`, less those that do not hold for its summary."""

    properties: dict[str, str]

    @classmethod
    def of(cls, partitions: Sequence[Partition]) -> Hats | None:
        """None unless the partitions are pixels of one HATS catalogue of sources."""
        roots = {found[1] if (found := _locate(partition)) else None for partition in partitions}
        if len(roots) > 1 or (root := roots.pop()) is None or not partitions[0].key:
            return None
        files = [
            path
            for name in ("hats.properties", "properties")
            if (path := Path(root, name)).is_file()
        ]
        text = files[0].read_text(encoding="latin-1") if files else ""
        given = dict(re.findall(r"(?m)^\s*(\w+)\s*=\s*(.*?)\s*$", text))
        needed = "obs_collection", "dataproduct_type", "hats_col_ra", "hats_col_dec"
        if not given.keys() >= set(needed) or given[needed[1]] not in ("object", "source"):
            return None
        carried = *needed, "hats_col_healpix", "hats_col_healpix_order", "hats_npix_suffix"
        kept = {key: given[key] for key in carried if key in given}
        return cls(kept | {"obs_collection": f"{kept['obs_collection']}_photoz"})

    def pixel(self, partition: Partition, out: Path) -> Pixel:
        found, known = _locate(partition), self.properties
        assert found
        placing = known.get("hats_col_healpix", _INDEX), known["hats_col_ra"], known["hats_col_dec"]
        return Pixel(partition.catalog, placing, out / HATS / "dataset" / (found[2] + found[5]))

    def finish(self, partitions: Sequence[Partition], out: Path) -> None:
        """Write the lists and the properties, once every pixel is there."""
        import pyarrow.parquet as pq

        dataset, footers = out / HATS / "dataset", []
        for partition in partitions:
            footers.append(pq.read_metadata(path := self.pixel(partition, out).target))
            footers[-1].set_file_path(path.relative_to(dataset).as_posix())
        n_rows, schema = sum(footer.num_rows for footer in footers), pq.read_schema(path)
        pq.write_metadata(schema, dataset / "_common_metadata")
        # Pixels that differ in a column's type cannot share a footer, which HATS makes optional.
        if all(footer.schema.equals(footers[0].schema) for footer in footers):
            pq.write_metadata(schema, dataset / "_metadata", footers)
        pixels = dict.fromkeys(f"{m[3]},{m[4]}\n" for m in map(_locate, partitions) if m)
        (out / HATS / "partition_info.csv").write_text("Norder,Npix\n" + "".join(pixels))
        lines = [f"{k}={v}\n" for k, v in (self.properties | {"hats_nrows": str(n_rows)}).items()]
        for name in ("hats.properties", "properties"):
            (out / HATS / name).write_text("".join(lines), encoding="latin-1")


def _locate(partition: Partition) -> re.Match[str] | None:
    path = partition.catalog
    return _PIXEL.fullmatch(path.absolute().as_posix()) if isinstance(path, Path) else None

"""Parquet files, decoded in batches so that a row group of any size fits in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

from photzplug import CatalogFormat, TableReader, open_table
from photzplug.plugins._io.content import first_bytes, reading
from photzplug.toolkit import limits

from .astropy_header import stated
from .blocks import Block, BlockTable

_BATCH_ROWS = 1 << 15
_MOST_CURSORS = 4


@dataclass
class Parquet(CatalogFormat):
    """A Parquet file."""

    name = "parquet"

    @classmethod
    def identify(cls, path: Path) -> bool:
        return first_bytes(path, 4) == b"PAR1"

    def open(self, path: Path) -> TableReader:
        with reading(path, "Parquet"):
            return ParquetTable(path)


class ParquetTable(BlockTable):
    def __init__(self, path: Path) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        super().__init__(path)
        with pq.ParquetFile(path) as file:
            self._metadata, self._schema = file.metadata, file.schema_arrow
        self.n_rows = self._metadata.num_rows
        self._no_rows = open_table(pa.Table.from_batches([], self._schema))
        self.units, self.descriptions = dict(self._no_rows.units), dict(self._no_rows.descriptions)
        metadata = self._schema.metadata or {}
        if described := metadata.get(b"table_meta_yaml"):
            self.units |= stated("unit", described.splitlines())
            self.descriptions |= stated("description", described.splitlines())
        groups = [
            self._metadata.row_group(n).num_rows for n in range(self._metadata.num_row_groups)
        ]
        if (
            sum(groups) != self.n_rows
            or min(groups, default=0) < 0
            or self.n_rows > limits.MAX_ROWS
        ):
            raise ValueError(f"it claims {self.n_rows:,} rows, and {sum(groups):,} in groups")
        # A table with this length and metadata, but no cells, shows the ids of a pandas index.
        nothing = pa.Array.from_buffers(pa.null(), self.n_rows, [None])
        names = self._schema.names
        self._index = open_table(pa.table([nothing] * len(names), names, metadata=metadata))
        self.columns = self._index.columns
        # Each block's row group, its place in that group, and its length.
        self._blocks = [
            (group, first // _BATCH_ROWS, min(_BATCH_ROWS, n_rows - first))
            for group, n_rows in enumerate(groups)
            for first in range(0, n_rows, _BATCH_ROWS)
        ]
        self._starts = [0, *accumulate(length for *_, length in self._blocks)]

    def read(self, columns: Sequence[str], start: int, stop: int) -> Block:
        stored = set(self._schema.names)
        cells = super().read([name for name in columns if name in stored], start, stop)
        return cells | self._index.read([n for n in columns if n not in stored], start, stop)

    def block_starts(self) -> Sequence[int]:
        return self._starts if self._blocks else [0, 0]

    def decode(self, number: int, columns: tuple[str, ...]) -> Block:
        if not self._blocks:
            return self._no_rows.read(columns, 0, 0)
        group, place, _ = self._blocks[number]
        at, batches = self._cursors.pop(columns, (-1, None))
        if not number - place < at <= number:
            at, batches = number - place, self._batches(group, columns)
        for passed in range(at, number + 1):
            batch = next(batches, ())
            if len(batch) != self._blocks[passed][2]:
                raise ValueError(f"row group {group} lacks rows")
            if passed >= number - 3:  # a slower thread may be about to ask for these
                block = open_table(batch).read(columns, 0, len(batch))
                self.keep(passed, columns, block)
        if number + 1 < len(self._blocks) and self._blocks[number + 1][0] == group:
            self._cursors[columns] = number + 1, batches
        if len(self._cursors) > _MOST_CURSORS:
            del self._cursors[next(iter(self._cursors))]
        return block

    def _batches(self, group: int, columns: tuple[str, ...]) -> Iterator[Any]:
        import pyarrow.parquet as pq

        # Without a buffer size, each column of the whole row group is read at once.
        with pq.ParquetFile(
            self.path, metadata=self._metadata, buffer_size=1 << 18, pre_buffer=False
        ) as file:
            yield from file.iter_batches(_BATCH_ROWS, [group], list(columns), use_threads=False)

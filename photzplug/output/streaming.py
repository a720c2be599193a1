"""Writing every partition of an input, on threads or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from photzplug.inputs.join import require_matches
from photzplug.inputs.joined_catalog import JoinedCatalog, Partition, ReadSettings
from photzplug.output.cluster import map_on_cluster
from photzplug.output.hats import Hats
from photzplug.output.table import Counts, Layout, Producer, TableOutput
from photzplug.parallel import Progress, map_on_threads
from photzplug.storage.names import PARTS
from photzplug.storage.staging import Stage


@dataclass(frozen=True)
class Execution:
    """Where work runs: on a `distributed.Client` if there is one, and else on `workers` threads."""

    workers: int | None
    client: Any
    progress: Progress


@dataclass(frozen=True)
class Stream:
    """`check` sees each partition before it is written, on the worker that opens it."""

    producer: Producer
    reading: ReadSettings
    layout: Layout
    stage: Stage
    check: Callable[[JoinedCatalog], JoinedCatalog] | None = None
    hats: Hats | None = None

    def write(self, partitions: Sequence[Partition], execution: Execution) -> Counts:
        """Write what is not yet written."""
        hats = Hats.of(partitions)
        counts = replace(self, hats=hats)._write(partitions, execution)
        if hats:
            hats.finish(partitions, self.stage.folder)
        return counts

    def _write(self, partitions: Sequence[Partition], execution: Execution) -> Counts:
        earlier = [TableOutput.finished(self._scratch(n)) for n in range(len(partitions))]
        counts = sum(filter(None, earlier), Counts())
        left = [(n, partition) for n, partition in enumerate(partitions) if earlier[n] is None]
        if not left:
            return counts
        for _, partition in left:
            self._folder(partition).mkdir(parents=True, exist_ok=True)
        if not partitions[0].key:
            table = self._table(*left[0])
            require_matches(table.opened.joined, [table.opened.joined])
            return self._write_whole(table, execution)
        require_matches(partitions[0].external, (p.open(self.reading).joined for p in partitions))
        progress = execution.progress
        if len(left) < len(partitions):
            progress.note(f"Resuming: {len(left):,} of {len(partitions):,} partitions remain.")
        if execution.client is None:
            done = self._write_on_threads(left, execution.workers)
        else:
            root = self.stage.root
            done = map_on_cluster(self._write_partition, left, execution.client, root, progress)
        with closing(done):
            return sum(progress.track(done, len(left), "Partitions"), counts)

    def _write_whole(self, table: TableOutput, execution: Execution) -> Counts:
        pending, progress = table.begin(), execution.progress
        if len(pending) < len(table.starts):
            progress.note(f"Resuming: {len(pending):,} of {len(table.starts):,} parts remain.")

        def drain(done: Generator[None]) -> None:
            with closing(done):
                for _ in progress.track(done, len(pending), "Writing"):
                    pass

        if execution.client is not None:
            root = self.stage.root
            drain(map_on_cluster(table.write_part, pending, execution.client, root, progress))
            # A network file system can lose bytes where two machines' writes share a page.
            pending = table.pending()
        drain(map_on_threads(table.write_part, pending, execution.workers))
        return table.finish()

    def _write_on_threads(
        self, partitions: Sequence[tuple[int, Partition]], workers: int | None
    ) -> Generator[Counts]:
        """Threads share the parts, so that uneven partitions keep them all busy."""

        def steps() -> Iterator[tuple[TableOutput, int | None]]:
            """Each table's parts, then None. Results come in order, so None means it is done."""
            for numbered in partitions:
                table = self._table(*numbered)
                yield from ((table, start) for start in (*table.begin(), None))

        def take(step: tuple[TableOutput, int | None]) -> TableOutput | None:
            table, start = step
            if start is None:
                return table
            table.write_part(start)
            return None

        with closing(map_on_threads(take, steps(), workers)) as written:
            yield from (table.finish() for table in written if table)

    def _write_partition(self, numbered: tuple[int, Partition]) -> Counts:
        if counts := TableOutput.finished(self._scratch(numbered[0])):
            return counts
        table = self._table(*numbered)
        for start in table.begin():
            table.write_part(start)
        return table.finish()

    def _table(self, number: int, partition: Partition) -> TableOutput:
        opened, folder = partition.open(self.reading), self._folder(partition)
        opened = self.check(opened) if self.check else opened
        pixel = self.hats.pixel(partition, self.stage.folder) if self.hats else None
        return TableOutput(self.producer, opened, self.layout, folder, self._scratch(number), pixel)

    def _folder(self, partition: Partition) -> Path:
        return self.stage.folder / PARTS / partition.key if partition.key else self.stage.folder

    def _scratch(self, number: int) -> Path:
        return self.stage.scratch / str(number)

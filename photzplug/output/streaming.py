"""Writing every partition of an input, on threads or on a Dask cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from photzplug.inputs import Input, Partition, Reading
from photzplug.output.staging import Stage
from photzplug.output.table import Counts, Layout, Producer, TableOutput
from photzplug.parallel import Progress, map_on_threads

PARTS = "parts"


@dataclass(frozen=True)
class Execution:
    """Where work runs: on a `distributed.Client` if there is one, and else on `workers` threads."""

    workers: int | None = None
    client: Any = None

    def map(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        if self.client is None:
            return map_on_threads(work, items, self.workers)
        from photzplug.output.cluster import map_on_cluster

        return map_on_cluster(work, items, self.client)


@dataclass(frozen=True)
class Stream:
    producer: Producer
    reading: Reading
    layout: Layout
    stage: Stage

    def write(
        self,
        partitions: Sequence[Partition],
        execution: Execution,
        progress: Progress,
        check: Callable[[Input], None],
    ) -> Counts:
        """A worker takes a whole partition if there are several, and else a chunk at a time.

        `check` sees the first partition before any work is done.
        """
        if partitions[0].key:
            check(partitions[0].open(self.reading))
            done = execution.map(self._write_partition, list(enumerate(partitions)))
            return sum(progress.track(done, len(partitions), "Partitions"), Counts())
        if counts := TableOutput.finished(self.stage.scratch / "0"):
            return counts
        table = self._table(0, partitions[0])
        check(table.opened)
        pending = table.begin()
        if len(pending) < len(table.starts):
            progress.note(f"Resuming: {len(pending):,} of {len(table.starts):,} parts remain.")
        for _ in progress.track(execution.map(table.write_part, pending), len(pending), "Writing"):
            pass
        return table.finish()

    def _write_partition(self, numbered: tuple[int, Partition]) -> Counts:
        if counts := TableOutput.finished(self.stage.scratch / str(numbered[0])):
            return counts
        table = self._table(*numbered)
        for start in table.begin():
            table.write_part(start)
        return table.finish()

    def _table(self, number: int, partition: Partition) -> TableOutput:
        folder = self.stage.folder / PARTS / partition.key if partition.key else self.stage.folder
        opened, scratch = partition.open(self.reading), self.stage.scratch / str(number)
        return TableOutput(self.producer, opened, self.layout, folder, scratch)

"""The output for one table of sources, made part by part. Any worker can make any part."""

from __future__ import annotations

import json
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from zipfile import BadZipFile

import numpy as np

from photzplug.catalog import Tally
from photzplug.contracts import OutputColumn
from photzplug.data.grid import Grid
from photzplug.errors import InputError, OutputError
from photzplug.inputs.joined_catalog import JoinedCatalog
from photzplug.model.result import Result
from photzplug.output import summary_file
from photzplug.output.hats import Pixel
from photzplug.output.pz_file import PzFile
from photzplug.storage.names import PROVENANCE, pz_name, summary_name, table_names
from photzplug.storage.staging import read_json, record_files, replacing, write_json
from photzplug.zero_points import Finding

_MOST_NOTES = 10


class Producer(Protocol):
    grid: Grid

    def apply(
        self, opened: JoinedCatalog, start: int, stop: int, names: Sequence[str]
    ) -> dict[str, Result]: ...


@dataclass(frozen=True)
class Layout:
    """`suffixes` has, for each consensus to write, what follows "pz" and "photoz" in its files."""

    pz: str
    summary: str
    suffixes: dict[str, str]
    chunk_rows: int
    attributes: dict[str, Any]

    def pz_name(self, consensus: str) -> str:
        return pz_name(self.suffixes[consensus])

    def summary_name(self, consensus: str) -> str:
        return summary_name(self.summary, self.suffixes[consensus])


@dataclass(frozen=True)
class Counts:
    """How the rows of an output were read and who spoke for them. Those of parts add up.

    `findings` are on the zero points, by partition.
    """

    tally: Tally = field(default_factory=Tally)
    with_pz: int = 0
    spoke: dict[str, int] = field(default_factory=dict)
    matched: dict[str, int] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    findings: dict[str, Finding] = field(default_factory=dict)

    def __add__(self, other: Counts) -> Counts:
        return Counts(
            self.tally + other.tally,
            self.with_pz + other.with_pz,
            _add(self.spoke, other.spoke),
            _add(self.matched, other.matched),
            other.descriptions | self.descriptions,
            self.findings | other.findings,
        )

    def to_dict(self) -> dict[str, Any]:
        findings = {key: asdict(self.findings[key]) for key in sorted(self.findings)}
        return vars(self) | {"tally": self.tally.to_dict(), "findings": findings}

    @classmethod
    def from_dict(cls, counts: dict[str, Any]) -> Counts:
        findings = {key: Finding(**found) for key, found in counts["findings"].items()}
        return replace(cls(**counts), tally=Tally.from_dict(counts["tally"]), findings=findings)

    def lines(self) -> list[str]:
        lines = self.tally.lines()
        for name, spoke in self.spoke.items():
            if name in self.matched:
                failed = self.matched[name] - spoke
                lines.append(
                    f"{name}: read as {self.descriptions[name]}: {self.matched[name]:,} rows "
                    f"matched, {failed:,} of them failed or left out"
                )
        findings = sorted(self.findings.items())
        doubts = [note for key, found in findings for note in found.notes(key or "The catalogue")]
        lines += doubts[:_MOST_NOTES]
        if len(doubts) > _MOST_NOTES:
            lines.append(f"{PROVENANCE} has the shifts of all {len(doubts):,} such partitions.")
        return [*lines, f"{self.with_pz:,} of {self.tally.rows:,} sources have a P(z)."]


@dataclass
class TableOutput:
    """P(z) go straight to their place in `folder`. A part's file in `scratch` marks it as done."""

    producer: Producer
    opened: JoinedCatalog
    layout: Layout
    folder: Path
    scratch: Path
    pixel: Pixel | None = None
    pz_files: dict[str, PzFile] = field(default_factory=dict)

    @property
    def starts(self) -> range:
        return range(0, max(len(self.opened), 1), self.layout.chunk_rows)

    @staticmethod
    def finished(scratch: Path) -> Counts | None:
        done = scratch / "done.json"
        return Counts.from_dict(read_json(done)) if done.exists() else None

    def begin(self) -> list[int]:
        """Lay out the files, and return the starts of the parts that are still to be made."""
        layout = self.layout
        if not (self.scratch / "files.json").exists():
            shutil.rmtree(self.scratch, ignore_errors=True)
            for name in table_names(layout.pz, layout.summary, layout.suffixes.values()):
                (self.folder / name).unlink(missing_ok=True)
        record_files(self.scratch, self.opened.files)
        (self.scratch / "parts").mkdir(exist_ok=True)
        for leftover in self.folder.glob(".*"):
            leftover.unlink()
        if layout.pz != "none":
            self.pz_files = {name: self._lay_out(name) for name in layout.suffixes}
        pending = self.pending()
        n_rows = min(len(pending) * layout.chunk_rows, len(self.opened))
        needed = n_rows * sum(file.row_bytes for file in self.pz_files.values())
        if needed > (free := shutil.disk_usage(self.folder).free):
            raise OutputError(
                f"the output needs {needed / 1e9:.2f} GB more, and the disk has {free / 1e9:.2f}. "
                "Free some space and run again, or add --overwrite and --pz compact or --pz none"
            )
        return pending

    def pending(self) -> list[int]:
        return [start for start in self.starts if not self._is_sound(start)]

    def write_part(self, start: int) -> None:
        stop = start + self.layout.chunk_rows
        try:
            results = self.producer.apply(self.opened, start, stop, list(self.layout.suffixes))
        except InputError:
            # Once its files are mended, this table starts afresh and the others are kept.
            (self.scratch / "files.json").unlink(missing_ok=True)
            raise
        first = next(iter(results.values()))
        arrays: dict[str, Any] = {}
        counts = Counts(first.tally, int(first.pdfs.present.sum()), first.member_counts)
        checksums = {
            name: file.write(start, results[name].pdfs) for name, file in self.pz_files.items()
        }
        for name, result in results.items():
            plain = {key: _plain(values) for key, values in result.columns.items()}
            record = [(f"c{i}", v.dtype, v.shape[1:]) for i, v in enumerate(plain.values())]
            arrays[name] = rows = np.empty(len(result), record)
            for (key, *_), values in zip(record, plain.values(), strict=True):
                rows[key] = values
                if np.ma.is_masked(values):
                    arrays[f"{name}.{key}"] = np.ma.getmaskarray(values)
        facts: dict[str, Any] = {
            "counts": counts.to_dict(),
            "checksums": checksums,
            "columns": list(first.columns),
        }
        if start == 0:
            facts["described"] = [asdict(column) for column in first.described.values()]
        with replacing(self._part(start)) as temporary:
            np.savez(temporary, facts=json.dumps(facts), **arrays)

    def finish(self) -> Counts:
        described = {entry["name"]: OutputColumn(**entry) for entry in self._facts(0)["described"]}
        if self.pixel:
            main = partial(self._columns, next(iter(self.layout.suffixes)))
            self.pixel.write(main, described)
        for name in self.layout.suffixes:
            with replacing(self.folder / self.layout.summary_name(name)) as path:
                write = summary_file.WRITERS[self.layout.summary]
                write(path, partial(self._columns, name), len(self.opened), described)
        joins = self.opened.joined.items()
        counts = Counts(
            matched={name: join.n_matched for name, join in joins},
            descriptions={name: join.describe() for name, join in joins},
            findings={self.opened.key: self.opened.finding} if self.opened.finding else {},
        )
        for start in self.starts:
            counts += Counts.from_dict(self._facts(start)["counts"])
        write_json(self.scratch / "done.json", counts.to_dict())
        shutil.rmtree(self.scratch / "parts", ignore_errors=True)
        return counts

    def _lay_out(self, consensus: str) -> PzFile:
        path = self.folder / self.layout.pz_name(consensus)
        if not path.exists():
            ids, compact = self.opened.catalog.packed_ids(), self.layout.pz == "compact"
            attributes = self.layout.attributes | {"row_numbers": not self.opened.catalog.has_ids}
            PzFile.create(path, ids, self.producer.grid, compact, attributes)
        return PzFile.open(path, self.producer.grid)

    def _part(self, start: int) -> Path:
        return self.scratch / "parts" / f"{start}.npz"

    def _facts(self, start: int) -> dict[str, Any]:
        with self._part(start).open("rb") as file, np.load(file) as part:
            return json.loads(str(part["facts"]))

    def _is_sound(self, start: int) -> bool:
        """A crash of the machine can keep a part's mark and lose its rows, so they are checked."""
        try:
            checksums = self._facts(start)["checksums"]
        except (FileNotFoundError, EOFError, ValueError, BadZipFile):
            return False
        n_rows = min(self.layout.chunk_rows, len(self.opened) - start)
        found = {name: file.checksum(start, n_rows) for name, file in self.pz_files.items()}
        return found == checksums

    def _columns(self, consensus: str) -> Iterator[dict[str, np.ndarray]]:
        names = self._facts(0)["columns"]
        for start in self.starts:
            with np.load(self._part(start)) as part:
                rows, columns = part[consensus], {}
                for name, key in zip(names, rows.dtype.names, strict=True):
                    mask = part.get(f"{consensus}.{key}")
                    columns[name] = rows[key] if mask is None else np.ma.array(rows[key], mask=mask)
            yield columns


def _plain(values: np.ndarray) -> np.ndarray:
    return values.astype(str) if values.dtype.kind == "O" else values


def _add(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    total = Counter(one)
    total.update(other)
    return dict(total)

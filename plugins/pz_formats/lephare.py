"""The outputs of LePHARE's C++ version (Arnouts et al. 1999; Ilbert et al. 2006)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from photzplug import Grid, InputError, PzReader

from . import text
from .archives import Archive, archive_type, open_archive
from .companions import (
    INEXACT_SHARE,
    disagreement,
    is_on,
    off_median,
    off_peak,
    refuse_fixed_redshifts,
    require_same_run,
    shared_rows,
)
from .files import FileFormat, companion, grid_of, refuse_companion, require_nodes
from .gridded import GridReader, prior_note

HEADER = rf"id{text.GAP}P-?[0-9]"
OTHER_AXES = r"MASS|SFR|SSFR|AGE|LDUST|LIR|COL1|COL2|MREF|EBV"
PdzType = Literal["BAY_ZG", "MIN_ZG", "BAY_ZQ", "MIN_ZQ"]
# The catalogue's columns that each type determines. The first that a catalogue has is checked.
ESTIMATES = {
    "BAY_ZG": ("Z_MED", "Z_MODE"),
    "MIN_ZG": ("Z_BEST",),
    "BAY_ZQ": ("ZQ_MED", "ZQ_MODE"),
    "MIN_ZQ": ("ZQ_BEST",),
}


@dataclass(frozen=True)
class LePhare(FileFormat):
    """LePHARE's BAY_ZG, MIN_ZG, BAY_ZQ or MIN_ZQ: a .prob file, or a table saved from Python.

    The run's catalogue, `out`, tells whether a prior was used, unless `likelihood` is given.
    `pdz_type` chooses among the P(z) of a table; by default it is the first there of those four.
    """

    name = "lephare"

    out: Path | None = None
    likelihood: bool | None = None
    pdz_type: PdzType | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        if archive_type(path):
            with open_archive(path) as archive:
                return bool(_columns(archive))
        start = text.top(path, 4096)
        titles = "(?:Probability associated to the|PHOTOMETRIC REDSHIFT with OPTIONS)"
        return bool(text.find_line(start, titles.replace(" ", text.GAP))) or "# Id P0" in start

    def reader(self, path: Path) -> PzReader:
        if archive_type(path):
            kind, reader = self._from_table(path)
            outs = []
        else:
            stem, kind, reader = _from_text(path)
            outs = _outs(path, stem)
        outs = [companion(path, self.out, "settings", "out")] if self.out else outs
        # A later run may have replaced the P(z) that an earlier catalogue names.
        faults = {out: _fault(reader, kind, out) for out in outs}
        own = [out for out in outs if not faults[out]]
        for out in own or outs:
            if is_on(_settings(out).get("ZFIX")):
                refuse_fixed_redshifts(out, "LePHARE", "ZFIX", "NO")
        likelihood = self.likelihood
        if likelihood is None:
            if outs and not own:
                require_same_run(path, outs[0], faults[outs[0]])
            verdicts = {_is_without_prior(_settings(out), kind) for out in own}
            likelihood = verdicts.pop() if len(verdicts) == 1 else None
            reader.files = [path, *own]
        reader.likelihood = bool(likelihood)
        reader.description = f"LePHARE {kind}, {prior_note(likelihood)}"
        if likelihood is None:
            reader.description += " (no .out file says)"
        return reader

    def _from_table(self, path: Path) -> tuple[str, GridReader]:
        """The column PDF_<type>() has the P(z), and the header's keyword <type> their grid."""
        with open_archive(path) as archive:
            columns = _columns(archive)
            kind: str = self.pdz_type or [*columns, "BAY_ZG"][0]
            if kind not in columns:
                raise InputError(f"{path} has no column PDF_{kind}(). Add {kind} to PDZ_TYPE")
            nodes = archive.attributes(columns[kind]).get(kind)
            if nodes is None:
                raise InputError(
                    f"{path} has lost the keyword {kind}, which lists the redshifts. "
                    "Give the table as LePHARE saved it, or read it with the format 'array'"
                )
            values, id_name = archive.array(columns[kind]), archive.id_name()
            ids = archive.ids(id_name, values.shape[0]) if id_name else None
        grid = grid_of(path, [float(node) for node in nodes.split()])
        return kind, GridReader(values, grid, ids, [path], "")


def _columns(archive: Archive) -> dict[str, str]:
    """A table's columns of P(z) by their type, in order of preference."""
    by_name = {name.upper().rpartition("/")[2]: name for name in archive.names}
    return {kind: by_name[f"PDF_{kind}()"] for kind in ESTIMATES if f"PDF_{kind}()" in by_name}


def _from_text(path: Path) -> tuple[str, str, GridReader]:
    """The run's PDZ_OUT, the type of P(z), and the rows."""
    if stem := Path(_settings(path).get("PDZ_OUT", "")).name:
        instead = [path.with_name(f"{stem}_{kind}_ZG.prob") for kind in ("BAY", "MIN")]
        refuse_companion(path, "LePHARE's catalogue", instead, "a .prob file (set PDZ_OUT)")
    if other := re.search(rf"_({OTHER_AXES})\.prob$", path.name):
        raise InputError(
            f"{path} is LePHARE's distribution of {other[1]}, not of redshift. "
            "Give the file that ends in BAY_ZG.prob"
        )
    line, offset = text.header(path, HEADER, "LePHARE's .prob file", "# Id P0 P0.04")
    grid = _grid(path, text.split(line)[1:])
    ids, values = text.id_and_values(path, offset, len(grid))
    named = re.fullmatch(r"(.*)_((?:BAY|MIN)_Z[GQ])\.prob", path.name)
    stem, kind = named.groups() if named else (path.stem, "P(z)")
    return stem, kind, GridReader(values, grid, ids, [path], "")


def _fault(reader: GridReader, kind: str, out: Path) -> str | None:
    """Sources are paired by id, so the catalogue's order does not matter."""
    header = re.search(r"^# Format topcat:.*\n+#(.*)", text.top(out), re.MULTILINE)
    names = text.split(header[1]) if header else []
    if not header or "IDENT" not in names or reader.ids is None:
        return None
    column = next((name for name in ESTIMATES.get(kind, ()) if name in names), None)
    # With no estimate to compare, the ids must do. Any column of numbers serves to scan them.
    number = column or next((name for name in names if name.startswith("Z")), None)
    if number is None:
        return None
    ids, z = text.ids_and_column(out, header.end(), names.index("IDENT"), names.index(number))
    rows, places = shared_rows(reader, ids)
    if not len(rows):
        return "they have no id in common"
    if column is None:
        return None
    is_median = column.endswith("MED")
    off = (
        off_median(reader, rows, z[places])
        if is_median
        else off_peak(reader, rows, z[places], False)
    )
    return disagreement(off, column, INEXACT_SHARE)


def _grid(path: Path, names: list[str]) -> Grid:
    require_nodes(path, len(names))
    for name in names:
        if not re.fullmatch(r"P-?\d+\.?\d*(e[+-]?\d+)?", name, re.IGNORECASE):
            raise InputError(f"{path}: the header has {name[:40]!r} instead of a name like P0.04")
    return grid_of(path, [float(name[1:]) for name in names])


def _outs(path: Path, stem: str) -> list[Path]:
    """The catalogues beside the file whose run wrote it. Their names are the user's choice."""
    candidates = {path.with_name(f"{stem}.out"), *islice(path.parent.glob("*.out"), 1000)}
    return sorted(out for out in candidates if Path(_settings(out).get("PDZ_OUT", "")).name == stem)


def _settings(out: Path) -> dict[str, str]:
    pairs = re.findall(r"^# (\w+) *:(.*)", text.top(out, 1 << 14), re.MULTILINE)
    return {key: value.strip() for key, value in pairs}


def _is_without_prior(settings: dict[str, str], kind: str) -> bool | None:
    limits = settings.get("MAG_ABS_AGN" if kind.endswith("Q") else "MAG_ABS")
    if limits is None or "NZ_PRIOR" not in settings:
        return None
    no_limits = all(float(limit) == 0 for limit in text.split(limits))
    return no_limits and all(float(band) < 0 for band in text.split(settings["NZ_PRIOR"]))

"""The outputs of LePHARE's C++ version (Arnouts et al. 1999; Ilbert et al. 2006)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from photzplug import InputError, PzReader
from photzplug.plugins._io.archive import Archive
from photzplug.plugins._io.opening import is_archive, open_archive

from . import lines
from .base import FileFormat
from .companions import (
    companion,
    fault_by_id,
    refuse_companion,
    require_free_redshifts,
    require_same_run,
)
from .readers import GridReader, grid_of

HEADER = rf"id{lines.GAP}P-?[0-9]"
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
        if is_archive(path):
            with open_archive(path) as archive:
                return bool(_columns(archive))
        start = lines.top(path, 4096)
        titles = "(?:Probability associated to the|PHOTOMETRIC REDSHIFT with OPTIONS)"
        return bool(lines.find_line(start, titles.replace(" ", lines.GAP))) or "# Id P0" in start

    def reader(self, path: Path) -> PzReader:
        kind, reader, outs = self._from_table(path) if is_archive(path) else _from_text(path)
        outs = [companion(self.out, "settings", "out")] if self.out else outs
        # A later run may have replaced the P(z) that an earlier catalogue names.
        faults = {out: _fault(reader, kind, out) for out in outs}
        own = [out for out in outs if not faults[out]]
        for out in own or outs:
            require_free_redshifts(out, "ZFIX", _settings(out).get("ZFIX"), "NO")
        likelihood = self.likelihood
        if likelihood is None:
            if outs and not own:
                require_same_run(path, outs[0], faults[outs[0]])
            verdicts = {_is_without_prior(_settings(out), kind) for out in own}
            likelihood = verdicts.pop() if len(verdicts) == 1 else None
            reader.files = [path, *own]
        return reader.note_prior(likelihood, " (no .out file says)")

    def _from_table(self, path: Path) -> tuple[str, GridReader, list[Path]]:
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
            values, grid = archive.array(columns[kind]), grid_of(np.array(nodes.split(), float))
            ids = archive.ids(None, values.shape[0])
        return kind, GridReader(path, values, grid, ids, f"LePHARE {kind}"), []


def _columns(archive: Archive) -> dict[str, str]:
    """A table's columns of P(z) by their type, in order of preference."""
    by_name = {name.upper().rpartition("/")[2]: name for name in archive.names}
    return {kind: by_name[f"PDF_{kind}()"] for kind in ESTIMATES if f"PDF_{kind}()" in by_name}


def _from_text(path: Path) -> tuple[str, GridReader, list[Path]]:
    """The type of P(z), the rows, and the catalogues that may be of this run."""
    if stem := Path(_settings(path).get("PDZ_OUT", "")).name:
        instead = [f"{stem}_{kind}_ZG.prob" for kind in ("BAY", "MIN")]
        refuse_companion(path, "LePHARE's catalogue", instead, "a .prob file (set PDZ_OUT)")
    if other := re.search(rf"_({OTHER_AXES})\.prob$", path.name):
        raise InputError(
            f"{path} is LePHARE's distribution of {other[1]}, not of redshift. "
            "Give the file that ends in BAY_ZG.prob"
        )
    line, offset = lines.header(path, HEADER, "LePHARE's .prob file", "# Id P0 P0.04")
    nodes = lines.split(line.upper())[1:]
    if wrong := [name for name in nodes if not re.fullmatch(r"P-?\d+\.?\d*(E[+-]?\d+)?", name)]:
        raise InputError(f"the header has {wrong[0][:40]!r} instead of a name like P0.04")
    grid = grid_of([float(name[1:]) for name in nodes])
    ids, values = lines.id_and_values(path, offset, len(grid))
    named = re.fullmatch(r"(.*)_((?:BAY|MIN)_Z[GQ])\.prob", path.name)
    stem, kind = named.groups() if named else (path.stem, "P(z)")
    return kind, GridReader(path, values, grid, ids, f"LePHARE {kind}"), _outs(path, stem)


def _fault(reader: GridReader, kind: str, out: Path) -> str | None:
    header = re.search(r"^# Format topcat:.*\n+#(.*)", lines.top(out), re.MULTILINE)
    names = lines.split(header[1]) if header else []
    # With no estimate to compare, the ids must do. Any column of numbers serves to scan them.
    estimates = [name for name in ESTIMATES.get(kind, ()) if name in names]
    usable = estimates or [name for name in names if name.startswith("Z")]
    if not (header and usable and "IDENT" in names) or reader.packed_ids is None:
        return None
    ids, z = lines.ids_and_column(out, header.end(), names.index("IDENT"), names.index(usable[0]))
    return fault_by_id(reader, ids, z if estimates else np.full(len(z), np.nan), usable[0])


def _outs(path: Path, stem: str) -> list[Path]:
    """The catalogues beside the file whose run wrote it. Their names are the user's choice."""
    candidates = {path.with_name(f"{stem}.out"), *islice(path.parent.glob("*.out"), 1000)}
    return sorted(out for out in candidates if Path(_settings(out).get("PDZ_OUT", "")).name == stem)


def _settings(out: Path) -> dict[str, str]:
    pairs = re.findall(r"^# (\w+) *:(.*)", lines.top(out, 1 << 14), re.MULTILINE)
    return {key: value.strip() for key, value in pairs}


def _is_without_prior(settings: dict[str, str], kind: str) -> bool | None:
    limits = settings.get("MAG_ABS_AGN" if kind.endswith("Q") else "MAG_ABS")
    if limits is None or "NZ_PRIOR" not in settings:
        return None
    no_limits = all(float(limit) == 0 for limit in lines.split(limits))
    return no_limits and all(float(band) < 0 for band in lines.split(settings["NZ_PRIOR"]))

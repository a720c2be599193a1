"""The .prob files of LePHARE's C++ version (Arnouts et al. 1999; Ilbert et al. 2006)."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from photzplug import Grid, InputError, PzReader

from . import text
from .files import FileFormat, companion, grid_of, refuse_companion, require_nodes
from .gridded import GridReader, prior_note

HEADER = rf"id{text.GAP}P-?[0-9]"
OTHER_AXES = r"MASS|SFR|SSFR|AGE|LDUST|LIR|COL1|COL2|MREF|EBV"


@dataclass(frozen=True)
class LePhare(FileFormat):
    """LePHARE's BAY_ZG, MIN_ZG, BAY_ZQ or MIN_ZQ .prob file.

    The run's catalogue, `out`, tells whether a prior was used, unless `likelihood` is given.
    """

    name = "lephare"

    out: Path | None = None
    likelihood: bool | None = None

    @classmethod
    def recognises(cls, path: Path) -> bool:
        start = text.top(path, 4096)
        titles = "(?:Probability associated to the|PHOTOMETRIC REDSHIFT with OPTIONS)"
        return bool(text.find_line(start, titles.replace(" ", text.GAP))) or "# Id P0" in start

    def reader(self, path: Path) -> PzReader:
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
        likelihood, outs = self.likelihood, []
        if likelihood is None:
            outs = [companion(path, self.out, "settings", "out")] if self.out else _outs(path, stem)
            verdicts = {_is_without_prior(_settings(out), kind) for out in outs}
            likelihood = verdicts.pop() if len(verdicts) == 1 else None
        description = f"LePHARE {kind}, {prior_note(likelihood)}"
        if likelihood is None:
            description += " (no .out file says)"
        files = [path, *outs]
        return GridReader(values, grid, ids, files, description, likelihood=bool(likelihood))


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

"""The set-up of LePHARE (Arnouts et al. 1999; Ilbert et al. 2006)."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from photzplug import Importer, InputError, Setup, open_table
from photzplug.plugins._io.content import Content, reading
from photzplug.plugins.catalog_formats.text_layout import head_lines
from photzplug.toolkit import read_column, resolve_filter

from .contexts import as_contexts, open_with_names
from .keywords import Keywords, as_number, has_keywords, unique
from .vega import vega_offset

_DEFAULTS = {
    "CAT_IN": "", "INP_TYPE": "", "CAT_MAG": "AB", "CAT_FMT": "MEME", "CAT_TYPE": "SHORT",
    "GLB_CONTEXT": "-1", "FORB_CONTEXT": "0", "FILTER_REP": "$LEPHAREDIR/filt", "FILTER_LIST": "",
    "TRANS_TYPE": "0", "FILTER_CALIB": "0", "APPLY_SYSSHIFT": "", "CAT_OUT": "zphot.out",
    "PDZ_OUT": "NONE", "PDZ_TYPE": "BAY_ZG",
}  # fmt: skip
_CGS_ZERO_POINT = -48.6  # Fluxes are in erg/s/cm2/Hz.
_MEMBERS = {"lephare": ("BAY_ZG", "MIN_ZG"), "lephare_agn": ("BAY_ZQ", "MIN_ZQ")}


@dataclass
class LePhareSetup(Importer):
    """LePHARE's .para file, with its catalogue and filters."""

    name = "lephare"

    @classmethod
    def identify(cls, path: Path) -> bool:
        return has_keywords(path, _DEFAULTS)

    def read(self, path: Path, keywords: Mapping[str, str]) -> Setup:
        para = Keywords(path, _DEFAULTS, keywords)
        catalog, curves = para.file("CAT_IN", para.folders()), _curves(para)
        names: list[str] = []
        for curve in curves:
            names.append(unique(curve["file"].stem, names))
        setup = Setup({"catalog": catalog}, _outputs(para), [], [])
        pairs = _columns(setup, para, names)
        everywhere, nowhere = para.integer("GLB_CONTEXT"), max(para.integer("FORB_CONTEXT"), 0)
        used = (everywhere if everywhere > 0 else -1) & ~nowhere
        shifts, bands = _shifts(setup, para, len(names)), {}
        for bit, (name, curve) in enumerate(zip(names, curves, strict=True)):
            if used >> bit & 1:
                # LePHARE adds its shifts to the models' magnitudes.
                offset = {"offset": -shifts[bit]} if shifts[bit] else {}
                bands[name] = _band(para, *pairs[bit], curve) | offset | {"filter": curve}
            else:
                setup.remarks.append(f"Left out {name}, as GLB_CONTEXT or FORB_CONTEXT does.")
        if set(para.words("FILTER_CALIB")) != {"0"}:
            setup.remarks.append("FILTER_CALIB is not applied: fluxes are taken as mean f_nu.")
        setup.settings["bands"] = bands
        return setup


def _band(para: Keywords, value: str, error: str, curve: Mapping[str, Any]) -> dict[str, Any]:
    if para.choice("INP_TYPE", "F", "M") == "F":
        return {"flux": value, "err": error, "zero_point": _CGS_ZERO_POINT}
    if para.choice("CAT_MAG", "AB", "VEGA") == "AB":
        return {"mag": value, "err": error}
    offset = round(vega_offset(resolve_filter(curve)), 4)
    return {"mag": value, "err": error, "system": "vega", "vega_offset": offset}


def _curves(para: Keywords) -> list[dict[str, Any]]:
    files, types = para.words("FILTER_LIST"), para.words("TRANS_TYPE")
    if not files:
        raise InputError(f"{para.path} has no FILTER_LIST, which gives the catalogue's bands")
    if len(types) not in (1, len(files)) or set(types) - {"0", "1"}:
        raise InputError(
            f"{para.path}: TRANS_TYPE should be 0 or 1, once or for each of {len(files)} filters"
        )
    folder = para.place("FILTER_REP", para.folders())
    if not folder.is_dir() and "LEPHAREDIR" in para.word("FILTER_REP"):
        # Its Python package sets the variable itself, to a cache; examples lie inside that.
        caches = os.environ.get("XDG_CACHE_HOME", "~/.cache"), "~/Library/Caches"
        homes = [*para.path.parents[:2], *(Path(c, "lephare/data").expanduser() for c in caches)]
        below = para.word("FILTER_REP").partition("LEPHAREDIR")[2].lstrip("}/")
        folder = next((home / below for home in homes if (home / below).is_dir()), folder)
    curves = []
    for file, kind in zip(files, types * len(files), strict=False):
        if not (path := folder / file).is_file():
            raise InputError(
                f"{para.path}: the filter {path} is no file. Set LEPHAREDIR, or give the folder "
                "of filters with --set FILTER_REP=PATH"
            )
        response = {"response": "energy"} if kind == "0" else {}
        curves.append({"file": path, "unit": "Angstrom", **response})
    return curves


def _columns(setup: Setup, para: Keywords, bands: Sequence[str]) -> list[tuple[str, str]]:
    """Say how the catalogue is read, and give each band's columns. LePHARE goes by their order."""
    settings, n = setup.settings, len(bands)
    paired = para.choice("CAT_FMT", "MEME", "MMEE") == "MEME"
    places = [(1 + 2 * i, 2 + 2 * i) if paired else (1 + i, 1 + n + i) for i in range(n)]
    long = para.choice("CAT_TYPE", "LONG", "SHORT") == "LONG"
    wanted = ["id", *[""] * 2 * n, *(["context", "z_spec"] if long else [])]
    for band, (value, error) in zip(bands, places, strict=True):
        wanted[value], wanted[error] = f"{band}_value", f"{band}_err"
    names = _names_if_headless(settings["catalog"], wanted)
    table = open_with_names(settings["catalog"], names)
    columns = list(table.columns)
    if len(columns) < len(wanted):
        raise InputError(
            f"{settings['catalog']} has {len(columns)} columns, but {n} filters and CAT_TYPE "
            f"{'LONG' if long else 'SHORT'} need {len(wanted)}. Check FILTER_LIST and CAT_TYPE"
        )
    pairs = [(columns[value], columns[error]) for value, error in places]
    settings["id"] = columns[0]
    options: dict[str, Any] = {"names": names} if names else {}
    if long:
        context, settings["z_spec"] = columns[2 * n + 1 : 2 * n + 3]
        if para.integer("GLB_CONTEXT") < 0:
            as_contexts(read_column(table, context), context)
            options |= {"context": context, "bits": [value for value, _ in pairs]}
    elif len(columns) > len(wanted):
        setup.remarks.append(f"CAT_TYPE is SHORT, so columns after {len(wanted)} are not read.")
    if options:
        settings["catalog_format"] = "lephare-input" if "context" in options else "text"
        settings["catalog_options"] = options
    return pairs


def _names_if_headless(catalog: Path, wanted: list[str]) -> list[str] | None:
    """A name for each column of text that has no usable header. Spare ones are numbered."""
    with suppress(InputError):
        columns = open_table(catalog).columns
        if len(set(columns)) == len(columns):
            return None
    with reading(catalog, "a table"):
        rows = [line for line in head_lines(Content(catalog)) if not line.is_comment]
    width = max((len(line.text.replace(",", " ").split()) for line in rows), default=0)
    return [*wanted, *(f"col{place + 1}" for place in range(len(wanted), width))][:width]


def _shifts(setup: Setup, para: Keywords, n_bands: int) -> list[float]:
    words = para.words("APPLY_SYSSHIFT")
    if len(words) == n_bands:
        return [as_number(word, f"{para.path}: APPLY_SYSSHIFT") for word in words]
    if len(words) > 1:
        setup.todo.append(
            f"APPLY_SYSSHIFT has {len(words)} values for {n_bands} filters, so it is not applied."
        )
    return [0.0] * n_bands


def _outputs(para: Keywords) -> dict[str, dict[str, Any]]:
    """The catalogue of a run tells whether its P(z) hold a prior."""
    out, root = (para.place(key, [para.run_folder("CAT_IN")]) for key in ("CAT_OUT", "PDZ_OUT"))
    found = {}
    asked = [kind.upper() for kind in para.words("PDZ_TYPE")]
    for name, kinds in _MEMBERS.items():
        paths = (Path(f"{root}_{kind}.prob") for kind in kinds if kind in asked)
        if path := next(filter(Path.is_file, paths), None):
            found[name] = {"path": path, **({"out": out} if out.is_file() else {})}
    return found or ({"lephare": {"path": out}} if out.is_file() else {})

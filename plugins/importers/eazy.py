"""The set-up of EAZY (Brammer et al. 2008) or eazy-py."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from string import ascii_uppercase
from typing import Any

import numpy as np

from photzplug import Importer, InputError, Setup, TableReader, open_table
from photzplug.plugins._io.content import first_bytes
from photzplug.toolkit import as_numbers, first_present, read_column, resolve_filter

from .keywords import Keywords, as_number, has_keywords, read_words, unique

# The last two stand for the files that both codes take as arguments.
_DEFAULTS = {
    "CATALOG_FILE": "", "FILTERS_RES": "FILTER.RES.latest", "FILTER_FORMAT": "1",
    "MAGNITUDES": "n", "NOT_OBS_THRESHOLD": "-90", "PRIOR_ABZP": "25", "PRIOR_FILTER": "",
    "GET_ZP_OFFSETS": "n", "MW_EBV": "0", "CAT_HAS_EXTCORR": "y", "OUTPUT_DIRECTORY": "OUTPUT",
    "MAIN_OUTPUT_FILE": "photz", "TRANSLATE_FILE": "", "ZEROPOINT_FILE": "",
}  # fmt: skip
_ROLES = {"id": ("id", "objid", "number"), "z_spec": ("z_spec", "zspec", "zsp")}
_BAND = r"[FE]\d+[A-Z]?"  # In eazy-py a last letter lets two bands share a filter.
_MOST_MARKERS = 10
_SWITCHED_OFF = 100  # Errors are multiplied by this or more to take a band out of the fit.


@dataclass
class EazySetup(Importer):
    """The zphot.param of EAZY or eazy-py, with its translate, filter and zero-point files."""

    name = "eazy"

    @classmethod
    def identify(cls, path: Path) -> bool:
        return has_keywords(path, [*_DEFAULTS, "TEMPLATES_FILE"])

    def read(self, path: Path, keywords: Mapping[str, str]) -> Setup:
        param = Keywords(path, _DEFAULTS, keywords)
        catalog = param.file("CATALOG_FILE", param.folders())
        table = open_table(catalog)
        setup = Setup({"catalog": catalog, "bands": {}}, _outputs(param), [], [])
        columns, error_factors = _translate(param, catalog, table)
        for role, usual in _ROLES.items():
            if column := columns.get(role.upper()) or first_present(table, usual):
                setup.settings[role] = column
        setup.settings.update(
            {r: columns[r.upper()] for r in ("ra", "dec") if r.upper() in columns}
        )
        _add_bands(setup, param, table, columns, error_factors)
        if total := next((name for name in columns if re.fullmatch(r"TOT\d+", name)), None):
            setup.remarks.append(
                f"Fluxes are not scaled to {columns[total]!r} ({total}). Colours are the same."
            )
        if param.number("MW_EBV") and not param.is_on("CAT_HAS_EXTCORR"):
            setup.todo.append(
                f"The catalogue is not corrected for MW_EBV = {param.number('MW_EBV'):g}. Take "
                "each band's extinction, in magnitudes, from its `offset`."
            )
        return setup


def _translate(
    param: Keywords, catalog: Path, table: TableReader
) -> tuple[dict[str, str], dict[str, float]]:
    """Each column by EAZY's name for it, in capitals; and the factors on errors, by column."""
    # EAZY's header is the first line, where a table may have several that would do.
    first = first_bytes(catalog, 1 << 16).decode("utf-8-sig", "replace").partition("\n")[0]
    header = first.lstrip("#").replace(",", " ").split()
    if not first.startswith("#") or len(header) != len(table.columns):
        header = list(table.columns)
    path = _companion(param, "TRANSLATE_FILE", ".translate")
    lines = [line for line in read_words(path) if len(line) > 1] if path else []
    exact = {line[0]: line[1:] for line in lines}
    loose = {line[0].casefold(): line[1:] for line in lines if line[0] not in header}
    columns: dict[str, str] = {}
    factors, translated = {}, set()
    for theirs, column in zip(header, table.columns, strict=True):
        line = exact.get(theirs) or loose.get(theirs.casefold())
        if not line and not re.fullmatch(r"(F|E|TOT)\d+", theirs):
            continue
        name, *factor = line or [theirs]
        if (name := name.upper()) in translated and re.fullmatch(f"{_BAND}|ID|Z_SPEC", name):
            raise InputError(
                f"{path or catalog}: both {columns[name]!r} and {column!r} are {name}. Keep one"
            )
        columns[name] = column
        translated.add(name)
        if factor:
            factors[column] = as_number(factor[0], f"{path}: the factor on {theirs}")
    return columns, factors


def _add_bands(
    setup: Setup,
    param: Keywords,
    table: TableReader,
    columns: Mapping[str, str],
    error_factors: Mapping[str, float],
) -> None:
    pairs = {name[1:] for name in columns if re.fullmatch(_BAND, name)}
    if not pairs:
        raise InputError(
            f"{param.path}: no column of {setup.settings['catalog']} is named or translated as "
            "F1, E1 and so on. Give the translate file with --set TRANSLATE_FILE=PATH"
        )
    curves = param.file("FILTERS_RES", param.folders())
    response = {"response": "energy"} if param.choice("FILTER_FORMAT", "0", "1") == "0" else {}
    offsets, bands = _offsets(setup, param), setup.settings["bands"]
    for pair in sorted(pairs):
        number = int(pair.rstrip(ascii_uppercase))
        value, error = columns.get(f"F{pair}"), columns.get(f"E{pair}")
        if value is None or error is None:
            lacking = f"E{pair}" if value else f"F{pair}"
            setup.todo.append(f"Left out {value or error!r}: no column is translated as {lacking}.")
            continue
        if (factor := error_factors.get(error, 1)) >= _SWITCHED_OFF:
            setup.remarks.append(f"Left out {value!r}, whose errors were multiplied by {factor:g}.")
            continue
        if factor != 1:
            setup.remarks.append(f"The factor of {factor:g} on {error!r} is not applied.")
        curve = {"file": curves, "number": number, **response}
        name = unique(_band_name(value, curve), bands)
        band: dict[str, Any] = {"mag": value, "err": error}
        if not param.is_on("MAGNITUDES"):
            band = {"flux": value, "err": error, "zero_point": param.number("PRIOR_ABZP")}
        if offset := offsets.get(number):
            band["offset"] = round(offset, 5)
        bands[name] = band | _markers(setup, param, table, value, error) | {"filter": curve}
        if param.word("PRIOR_FILTER") == pair:
            setup.settings["reference_band"] = name


def _band_name(column: str, curve: Mapping[str, Any]) -> str:
    if re.fullmatch(r"F\d+", column):
        return PurePosixPath(resolve_filter(curve).name).stem
    return re.sub(r"(?i)^(f|flux|mag)_|_(f|flux|mag)$", "", column)


def _markers(
    setup: Setup, param: Keywords, table: TableReader, value: str, error: str
) -> dict[str, list[float]]:
    """EAZY passes over a value below its threshold, and a negative error, which is no limit."""
    values, errors = (
        as_numbers(read_column(table, name), f"column {name!r}") for name in (value, error)
    )
    low = values <= param.number("NOT_OBS_THRESHOLD")
    found = {
        "not_observed": np.unique(values[low]),
        "err_not_observed": np.unique(errors[~low & (values > 0) & ~(errors >= 0)]),
    }
    if len(found["not_observed"]) > _MOST_MARKERS:
        setup.remarks.append(
            f"{value!r} has many different values below NOT_OBS_THRESHOLD, so they are taken for "
            "measurements. Markers such as -99 are not."
        )
    if len(found["err_not_observed"]) > _MOST_MARKERS:
        setup.todo.append(
            f"{error!r} has many different negative errors. EAZY passed over those cells; here "
            "they are upper limits. If they are not, set them to -99."
        )
    return {
        key: [float(str(marker)) for marker in markers]  # as short as the column's precision
        for key, markers in found.items()
        if 0 < len(markers) <= _MOST_MARKERS
    }


def _offsets(setup: Setup, param: Keywords) -> dict[int, float]:
    """Magnitudes to add, by filter number. The file has factors (F1 1.05) or these (M1 -0.05)."""
    path = _companion(param, "ZEROPOINT_FILE", ".zeropoint")
    if path and not (param.word("ZEROPOINT_FILE") or param.is_on("GET_ZP_OFFSETS")):
        setup.todo.append(
            f"{path.name} is not applied, as GET_ZP_OFFSETS is off. If you gave it to eazy-py, "
            f"import again with --set ZEROPOINT_FILE={path}"
        )
        return {}
    offsets = {}
    for name, *rest in read_words(path) if path else ():
        if re.fullmatch(r"(?i)[FM]\d+", name):
            size = as_number(" ".join(rest), f"{path}: {name}")
            if name[0] in "Mm" or size > 0:  # A negative factor only holds a band fixed.
                offsets[int(name[1:])] = size if name[0] in "Mm" else -2.5 * math.log10(size)
        elif name.upper() != "CONTINUE":
            setup.todo.append(f"Passed over {name!r} in {path}: a line should read as F205 1.05.")
    return offsets


def _companion(param: Keywords, key: str, suffix: str) -> Path | None:
    if param.word(key):
        return param.file(key, param.folders())
    places = param.path.with_suffix(suffix), param.path.with_name(f"zphot{suffix}")
    return next(filter(Path.is_file, places), None)


def _outputs(param: Keywords) -> dict[str, dict[str, Any]]:
    """EAZY writes in OUTPUT_DIRECTORY, and eazy-py where it is run."""
    root, home = param.word("MAIN_OUTPUT_FILE"), param.run_folder("CATALOG_FILE")
    folder = param.place("OUTPUT_DIRECTORY", [home])
    if not folder.is_dir() and param.path.stem == root:  # the copy that it leaves with its output
        folder = param.path.parent
    found = {}
    for name, where, suffixes in (
        ("eazy", folder, (".pz", ".zout")),
        ("eazy_py", home, (".h5", ".data.fits", ".zout.fits")),
    ):
        if path := next(filter(Path.is_file, (where / f"{root}{end}" for end in suffixes)), None):
            found[name] = {"path": path}
    return found

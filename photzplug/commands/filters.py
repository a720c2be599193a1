"""Finding the curves that `photzplug filters` lists and draws."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from photzplug.config.field import load_config
from photzplug.data.filter_curve import FilterCurve
from photzplug.errors import ConfigError, InputError, suggest
from photzplug.filters import FilterSpec, resolve
from photzplug.filters.libraries import named_filters
from photzplug.plugin_host import calls
from photzplug.storage.staging import staged_file

HEADINGS = ("band", "filter", "instrument", "pivot (um)", "width (um)")
MOST_DRAWN = 120

Found = list[tuple[str, FilterCurve | None]]


def find_curves(wanted: Sequence[str], unit: str | None, number: int | None) -> Found:
    """The curves that the user asked for.

    Args:
        wanted: Names, parts of names, files of curves or configurations. None means all names.
        unit: That of the wavelengths in the files.
        number: The curve's place in a FILTER.RES.

    Returns:
        Each curve after its band's name, which is empty if it has none. A configuration's band
        with no filter has None for its curve.
    """
    found: Found = []
    for text in wanted or [""]:
        if text.casefold().endswith(".toml"):
            spec = load_config(text).spec
            if not spec.bands:
                raise ConfigError(f"{text} has no [bands]")
            found += [(band, spec.filters.get(band)) for band in spec.bands]
        elif text and not FilterSpec.parse(text).is_named:
            if number is None and "FILTER.RES" in Path(text).name.upper():
                raise ConfigError(f"{text} holds many curves: choose one, as in --number 1")
            found.append(("", resolve({"file": text, "unit": unit, "number": number})))
        else:
            found += [("", curve) for curve in _matching(text)]
    return list(dict.fromkeys(found))


def _matching(word: str) -> list[FilterCurve]:
    """The curve of that name or, if there is none, all whose names hold the word."""
    known, folded = list(named_filters()), word.casefold()
    chosen = [entry for entry in known if entry[0].casefold() == folded][:1]
    chosen = chosen or [entry for entry in known if folded in entry[0].casefold()]
    if not chosen:
        hint = suggest(word, (name for name, _ in known))
        raise ConfigError(
            f'no filter has {word!r} in its name. {hint} For a file, write "./{word}"'
        )
    curves = []
    for name, library in chosen:
        with calls.blaming(library, f"read {name}"):
            curves.append(library.curve(name))
    return curves


def list_curves(found: Found) -> tuple[Sequence[str], list[Sequence[str]]]:
    """The headings and rows of a table of what `find_curves` has `found`."""
    rows = [
        (band, curve.name, curve.instrument, f"{curve.pivot / 1e4:.4f}", f"{curve.width / 1e4:.4f}")
        if curve
        else (band, "none", "", "", "")
        for band, curve in found
    ]
    first = 0 if any(band for band, _ in found) else 1
    return HEADINGS[first:], [row[first:] for row in rows]


def write_figure(found: Found, path: Path, overwrite: bool) -> None:
    """Draw what `find_curves` has `found` in the file `path`, replacing it only if `overwrite`."""
    from photzplug.report import drawing
    from photzplug.report.filter_figure import draw_filters

    file_format = drawing.format_of(path)
    curves = [replace(curve, name=band or curve.name) for band, curve in found if curve]
    if len(curves) > MOST_DRAWN:
        raise InputError(
            f"a figure holds up to {MOST_DRAWN} curves, not {len(curves)}. Give a word that their "
            "names hold, such as jwst"
        )
    with staged_file(path, overwrite) as temporary:
        drawing.save(draw_filters(curves), temporary, file_format)

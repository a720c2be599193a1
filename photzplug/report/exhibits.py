"""Making the report's figures and tables, on several processes, and saving them."""

from __future__ import annotations

import base64
import io
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib

from photzplug.report import drawing, tables
from photzplug.report.section import MissingData, Section
from photzplug.subprocesses import Subprocesses

PIXELS_PER_INCH = 128


class Entry(NamedTuple):
    """`stem` names the section's files, and `paper` its counterpart in Duncan et al. (2018b).

    A `local` one needs the model or a plugin, which other processes lack.
    """

    stem: str
    heading: str
    make: Callable[[Any], Section]
    paper: str = ""
    local: bool = False


class _Exhibit(NamedTuple):
    """A section's numbers and, if it has a figure, that as SVG and PDF, with its width."""

    section: Section
    svg: bytes = b""
    pdf: bytes = b""
    inches: float = 0


class Exhibits:
    """The entries that have been started, by this process or by `others`."""

    def __init__(self, others: Subprocesses) -> None:
        self._others = others
        self._started: dict[Entry, Callable[[], _Exhibit | MissingData]] = {}
        self._local: dict[Entry, Any] = {}
        self._made: dict[Entry, _Exhibit | MissingData] = {}

    def start(self, entries: Sequence[Entry], data: Any) -> None:
        """Start to make these `entries` from `data`, unless they are under way."""
        self._local |= {entry: data for entry in entries if entry.local}
        if new := [entry for entry in entries if not (entry.local or entry in self._started)]:
            results = self._others.submit(_make_in_style, (data, _changed_settings()), new)
            self._started.update(zip(new, results, strict=True))

    def publish(self, entry: Entry, folder: Path, counts: Counter[str]) -> dict[str, Any]:
        """Save an `entry` in `folder`, number it by `counts`, and give what the page shows."""
        while self._local:  # These go first, while the other processes have work left.
            local, data = self._local.popitem()
            self._made[local] = _make(data, local)
        made = self._made[entry] if entry.local else self._started[entry]()
        if isinstance(made, MissingData):
            return {"entry": entry, "lacking": str(made)}
        kind, section = "Figure" if made.svg else "Table", made.section
        counts[kind] += 1
        shown = {"entry": entry, "label": f"{kind} {counts[kind]}", "caption": section.caption}
        section.write(folder / f"{entry.stem}.ecsv")
        if not made.svg:
            return shown | {"table": tables.lay_out(section)}
        (folder / f"{entry.stem}.pdf").write_bytes(made.pdf)
        width = round(PIXELS_PER_INCH * made.inches)
        return shown | {"image": base64.b64encode(made.svg).decode(), "width": width}


def warm_up() -> None:
    """Load what the first figure would: the backends, the fonts and the parser of mathematics."""
    figure, _ = drawing.sheet(1, 1, drawing.Z_SPEC, drawing.SCATTER)
    for file_format in ("svg", "pdf"):
        drawing.save(figure, io.BytesIO(), file_format)


def _changed_settings() -> dict[Any, Any]:
    """Those of Matplotlib that the user's program has set. Reading the backend would load one."""
    now, at_first = matplotlib.rcParams, matplotlib.rcParamsOrig
    return {key: now[key] for key in at_first if key != "backend" and now[key] != at_first[key]}


def _make_in_style(shared: tuple[Any, dict[Any, Any]], entry: Entry) -> _Exhibit | MissingData:
    data, settings = shared
    with matplotlib.rc_context(settings):
        return _make(data, entry)


def _make(data: Any, entry: Entry) -> _Exhibit | MissingData:
    try:
        section = entry.make(data)
    except MissingData as lack:
        return lack
    if not len(section):
        return MissingData("It needs more sources with both a P(z) and a true redshift.")
    if (figure := section.figure) is None:
        return _Exhibit(section)
    drawing.save(figure, svg := io.BytesIO(), "svg")
    drawing.save(figure, pdf := io.BytesIO(), "pdf")
    numbers = replace(section, figure=None)
    return _Exhibit(numbers, svg.getvalue(), pdf.getvalue(), figure.get_figwidth())

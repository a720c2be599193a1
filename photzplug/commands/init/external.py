"""Listing the P(z) files that lie beside a catalogue, or one folder down."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from photzplug import limits
from photzplug.commands.init.page import Page
from photzplug.commands.init.sample import Sample
from photzplug.contracts import PzFormat, PzReader
from photzplug.errors import PhotzplugError
from photzplug.inputs.external import read_pz
from photzplug.inputs.join import Joined
from photzplug.plugin_host.detect import native_format, recognising
from photzplug.plugin_host.registry import registry

_MOST_ENTRIES = 200  # looked at in one folder
_SCRIPTS = (".sh", ".py")  # which may quote a P(z) table
_MOST_MEMBERS = limits.MAX_MEMBERS // 2  # the rest are left for estimators


class _Found(NamedTuple):
    path: Path
    format: str
    opened: PzReader | PhotzplugError


def draft_external(page: Page, sample: Sample, ids: np.ndarray | None) -> None:
    """Write [external], with the P(z) files that lie near the catalogue.

    Args:
        page: The draft.
        sample: The catalogue.
        ids: Its ids, or None. A file that cannot be joined to them is commented out.
    """
    page.table("external")
    runs = _find_runs(page, sample.path.absolute())
    names = _names([run.path for run in runs], sample.path.absolute().parent)
    n_listed = 0
    for name, run in zip(names, runs, strict=True):
        objection = _objection(run, sample, ids)
        if not objection and (n_listed := n_listed + 1) > _MOST_MEMBERS:
            objection = "there are too many members"
        note = f"guess: {run.opened.description}" if isinstance(run.opened, PzReader) else ""
        page.set(name, run.path, note, off=bool(objection))
        if objection:
            page.ask(f"Left out the P(z) file {name}: {objection}.")


def _find_runs(page: Page, catalog: Path) -> list[_Found]:
    """One file for each run, as a run that is listed twice would count twice."""
    found: dict[Path, _Found] = {}
    companions = {catalog}
    for path in _nearby(page, catalog.parent):
        if path in companions or not (formats := recognising(PzFormat, path)):
            continue
        format = formats[0]
        try:
            reader = read_pz(path)
        except PhotzplugError as error:
            found[path] = _Found(path, format, error)
        else:
            found[path] = _Found(path, format, reader)
            companions |= set(reader.files) - {path}
    forms = defaultdict(list)
    for file in (file for file in found.values() if file.path not in companions):
        stem = registry.find(PzFormat, file.format).plugin.run_name(file.path)
        forms[file.format, file.path.parent, stem].append(file)
    # Each of our outputs would come twice: as a P(z) file, and as a summary that is not one.
    runs = (max(files, key=_fullness) for files in forms.values())
    return [r for r in runs if r.format != native_format() or isinstance(r.opened, PzReader)]


def _fullness(file: _Found) -> tuple[bool, int]:
    return isinstance(file.opened, PzReader), file.path.stat().st_size


def _objection(run: _Found, sample: Sample, ids: np.ndarray | None) -> str:
    path, format, opened = run
    if isinstance(opened, PhotzplugError):
        return str(opened)
    if format == native_format():
        return "it is photzplug's own output, and may be made of the other members"
    try:
        joined = Joined.of(opened, path.name, ids, sample.table.n_rows, sample.path.name)
    except PhotzplugError as error:
        return str(error)
    if joined.mismatch:
        return joined.mismatch
    if opened.kind == "trained":  # a table of spectra looks just like one of photo-z
        return (
            "it may hold, or have learned from, the spectroscopic redshifts. To use it, give its "
            '`trained_on`, or `out_of_fold = true`, or `kind = "template"`'
        )
    return ""


def _nearby(page: Page, folder: Path, depth: int = 1) -> Iterator[Path]:
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        return
    if depth and len(entries) > _MOST_ENTRIES:
        page.ask(f"Only {_MOST_ENTRIES} entries of {folder} were searched for P(z) files.")
    for path in islice(entries, _MOST_ENTRIES):
        if (path.is_file() and path.suffix not in _SCRIPTS) or (depth and path.is_dir()):
            yield path
        if depth and path.is_dir():
            yield from _nearby(page, path, depth - 1)


def _names(paths: list[Path], top: Path) -> list[str]:
    """Each file's folder, or its own name if that does not tell it from the others."""
    names: list[str] = []
    for path in paths:
        alone = path.parent != top and sum(other.parent == path.parent for other in paths) == 1
        label = path.parent.name if alone else str(path.relative_to(top).with_suffix(""))
        name = re.sub(r"\W+", "_", label).strip("_") or "member"
        while name in names:
            name += "_2"
        names.append(name)
    return names

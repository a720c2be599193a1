"""Drafting a configuration from another code's parameter file, which an `Importer` reads."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import Catalog, CatalogSpec
from photzplug.commands.init.page import Page
from photzplug.commands.init.populations import draft_populations
from photzplug.commands.init.sample import Sample
from photzplug.contracts import Importer
from photzplug.data.sources import Cell
from photzplug.errors import ConfigError, InputError, OutputError, PhotzplugError
from photzplug.filters import resolve
from photzplug.inputs.external import External
from photzplug.inputs.field_files import paths_in
from photzplug.inputs.join import Joined
from photzplug.plugin_host import calls
from photzplug.plugin_host.detect import as_input_error
from photzplug.plugin_host.registry import registry

_ROWS_TRIED = 20_000


def draft_from_setup(path: Path, destination: Path, keywords: Mapping[str, str]) -> Page | None:
    """A configuration that reads a catalogue as another code does. Nothing is written.

    Args:
        path: That code's parameter file.
        destination: Where the configuration will be saved.
        keywords: These replace the file's own.

    Returns:
        The draft, or None if the file is no parameter file.
    """
    path, destination = path.expanduser().absolute(), destination.expanduser()
    with as_input_error(path):
        offers = registry.offers(Importer) if path.is_file() else []
        name = next((o.plugin.name for o in offers if o.plugin.identify(path)), None)
    if name is None:
        if keywords:
            raise ConfigError(f"--set is for another code's parameter file, and {path} is not one")
        return None
    importer = registry.create(Importer, name, {}, str(path))
    with calls.blaming(importer, f"read {path}"):
        setup = importer.read(path, keywords)
    inputs = paths_in(_with_paths([path, setup.settings, setup.members], str))
    if destination.resolve() in {file.resolve() for file in inputs}:
        raise OutputError(f"{destination} is part of the set-up; give a name such as field.toml")

    page, settings = Page(destination.parent), dict(setup.settings)
    folder = destination.parent.resolve()

    def write(key: str, value: Any, note: str = "", off: bool = False) -> None:
        page.set(key, _with_paths(value, lambda file: _relative(file, folder)), note, off=off)

    page.remark(f"Imported from {path.name} by photzplug init.")
    for sentence in setup.remarks:
        page.tell(sentence)
    for sentence in setup.todo:
        page.ask(sentence)
    source, bands = settings.pop("catalog"), _blue_to_red(page, settings.pop("bands"))
    if not bands:
        raise InputError(f"{path} leaves no band to use. {' '.join(setup.todo + setup.remarks)}")
    catalog, ids = Catalog(source, CatalogSpec.parse(settings | {"bands": bands})), None
    try:
        ids = catalog.ids() if catalog.has_ids else None
    except InputError as error:
        page.ask(f"Rows are numbered from 0, as {error}.")
        del settings["id"]
    if "z_spec" not in settings:
        page.remark("There is no column of spectroscopic redshifts. Set `z_spec` to train on any.")
    for key, value in {"catalog": source, **settings}.items():
        write(key, value)
    if "reference_band" not in settings:
        settings["reference_band"] = _most_detected(source, settings, bands)
        write("reference_band", settings["reference_band"], "guess: the deepest band")
    page.table("bands")
    for band, entry in bands.items():
        write(band, entry)
    if "catalog_options" not in settings:  # A sample opens only a table that needs none.
        draft_populations(page, Sample(source), settings | {"bands": bands})
    page.table("external")
    for member, entry in setup.members.items():
        objection = _objection(entry, catalog, ids)
        write(member, entry, "guess: a run on this catalogue", off=bool(objection))
        if objection:
            page.ask(f"Left out the P(z) of {member}: {objection}.")
    return page


def _blue_to_red(page: Page, bands: Mapping[str, Any]) -> dict[str, Any]:
    pivots = dict.fromkeys(bands, np.inf)
    for name, band in bands.items():
        try:
            pivots[name] = resolve(band["filter"], band=name).pivot if "filter" in band else np.inf
        except PhotzplugError as error:
            page.ask(f"Mend the filter of {name}: {error}.")
    return {name: bands[name] for name in sorted(bands, key=pivots.__getitem__)}


def _most_detected(source: Path, settings: Mapping[str, Any], bands: Mapping[str, Any]) -> str:
    spec = CatalogSpec.parse({**settings, "bands": bands})
    sources = Catalog(source, spec).read(0, _ROWS_TRIED)
    detected = (sources.state == Cell.MEASURED) & (sources.flux > 5 * sources.error)
    # Of equals the reddest, which high redshifts do not drop out of.
    return sources.bands[::-1][int(detected.sum(axis=0)[::-1].argmax())]


def _objection(entry: Mapping[str, Any], catalog: Catalog, ids: np.ndarray | None) -> str:
    try:
        member = External.parse(entry, "external", Path.cwd())
        joined = Joined.of(member.open(), member.label, ids, catalog.n_rows, catalog.name)
    except PhotzplugError as error:
        return str(error)
    return joined.mismatch or ""


def _relative(path: Path, folder: Path) -> str:
    text = Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix()
    return f"./{text}" if text.startswith("~") else text


def _with_paths(value: Any, as_text: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths(item, as_text) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, as_text) for item in value]
    return as_text(value) if isinstance(value, Path) else value

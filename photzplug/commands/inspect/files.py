"""Describing a catalogue, P(z) file, model or configuration, as labelled lines."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import open_table
from photzplug.commands.spread import Spread, readable
from photzplug.config.field import Config, load_config
from photzplug.contracts import CatalogFormat, Estimator, PzReader
from photzplug.data.grid import Grid
from photzplug.data.pdfs import PDFs
from photzplug.errors import CompanionError, InputError
from photzplug.inputs.external import read_pz
from photzplug.model import saving
from photzplug.model.model import Model
from photzplug.plugin_host import detect
from photzplug.plugin_host.detect import is_pz
from photzplug.plugin_host.registry import registry
from photzplug.storage.hdf5 import is_model
from photzplug.storage.listing import files_of
from photzplug.storage.names import MODEL, pz_name

Lines = list[tuple[str, str]]
_SAMPLED_ROWS = 2000


def describe_file(path: Path, format: str | None, settings: Mapping[str, Any]) -> tuple[Lines, Any]:
    """Say what a file holds. An output folder is both a model and P(z).

    Args:
        path: A catalogue, P(z) file, model, output or configuration.
        format: The P(z) format, if the content cannot tell it.
        settings: That format's options.

    Returns:
        Labelled lines, and a model's scores or else None.
    """
    if format or settings:
        return _describe_pz(read_pz(path, format, **settings)), None
    if is_model(path) or is_model(path / MODEL):
        model = saving.load(path)
        held = _describe_pz(read_pz(path)) if (path / pz_name()).exists() else []
        return [*held, *_describe_model(model)], model.metrics
    if path.suffix.casefold() == ".toml":
        return _describe_config(load_config(path)), None
    if path.is_file() and (lines := _describe_estimator_file(path)):
        return lines, None
    if not path.is_file() and not is_pz(path) and files_of(path):
        return _describe_partitions(Spread(path)), None
    if not is_pz(path) and detect.recognising(CatalogFormat, path):
        return describe_table(path), None
    if path.is_file() and path.stat().st_size and not is_pz(path):
        raise InputError(f"{path} is not a catalogue, a P(z) file or a model of a known format")
    try:
        return _describe_pz(read_pz(path)), None
    except CompanionError as error:
        with suppress(InputError):
            return [("note", str(error)), *describe_table(path)], None
        raise


def _describe_estimator_file(path: Path) -> Lines:
    with detect.as_input_error(path):
        descriptions = (offer.plugin.describe_file(path) for offer in registry.offers(Estimator))
        return next(filter(None, descriptions), [])


def describe_table(path: Path) -> Lines:
    """The format and size of the table at `path`, then each column's type and unit."""
    format = detect.identify(CatalogFormat, path)
    table = open_table(path, format)
    lines = [("format", format), ("rows", f"{table.n_rows:,}")]
    lines.append(("columns", f"{len(table.columns):,}"))
    first = readable(table.columns, lambda names: table.read(names, 0, min(table.n_rows, 1)))
    for name in table.columns:
        kind = "unreadable"
        if (values := first.get(name)) is not None:
            kind = "text" if values.dtype.kind in "SU" else values.dtype.name
            kind += "".join(f"[{length}]" for length in values.shape[1:])
        lines.append((name, f"{kind}, {table.units[name]}" if name in table.units else kind))
    return lines


def _describe_partitions(spread: Spread) -> Lines:
    """Only a few are opened, so the rows of a large survey are an estimate."""
    first, n_opened = next(iter(spread.tables)), len(spread.tables)
    n_rows = sum(table.n_rows for table in spread.tables.values()) * spread.n_partitions // n_opened
    rows = f"{n_rows:,}"
    if n_opened < spread.n_partitions:
        rows = f"about {rows}, judging by {n_opened} partitions"
    format, _, *columns = describe_table(first)
    lines = [format, ("partitions", f"{spread.n_partitions:,}"), ("rows", rows)]
    shared = set(spread.tables[first].columns)
    if other := next((f for f, t in spread.tables.items() if set(t.columns) != shared), None):
        lines.append(("note", f"these columns are those of {first}; {other} has others"))
    return [*lines, *columns]


def _describe_config(config: Config) -> Lines:
    """The settings in force, with the recipe's filled in."""
    lines = []
    for key, value in config.to_dict().items():
        nested = isinstance(value, dict) and all(isinstance(v, dict) for v in value.values())
        entries = {f"{key}.{name}": v for name, v in value.items()} if nested else {key: value}
        lines += [(name, _as_text(v)) for name, v in entries.items() if v not in (None, [])]
    return lines


def _as_text(value: Any) -> str:
    if not isinstance(value, dict):
        return str(value)
    given = {key: v for key, v in value.items() if v not in (None, [], {})}
    return ", ".join(f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in given.items())


def _describe_pz(reader: PzReader) -> Lines:
    own = reader.packed_ids
    first = ["none"] if own is None else [str(source) for source in own[:4]]
    ids = ", ".join(first[:3] + ["..."] * (len(first) > 3))
    lines = [("P(z) format", reader.description), ("rows", f"{len(reader):,}"), ("ids", ids)]
    lines += [("kind", reader.kind), ("files", ", ".join(path.name for path in reader.files[:5]))]
    if not len(reader):
        return lines
    rows = np.unique(np.linspace(0, len(reader) - 1, _SAMPLED_ROWS).astype(np.int64))
    read = reader.read(rows)
    pdfs = read if isinstance(read, PDFs) else read.on(Grid.uniform())
    if pdfs is read:
        lines.append(
            ("grid", f"{len(pdfs.grid):,} nodes from {pdfs.grid.z[0]:g} to {pdfs.grid.z[-1]:g}")
        )
    lines.append(("values", "likelihoods, with no prior" if pdfs.likelihood else "posteriors"))
    among = "" if len(rows) == len(reader) else f" of {len(rows):,} sampled"
    return [*lines, ("failed rows", f"{(~pdfs.present).sum():,}{among}")]


def _describe_model(model: Model) -> Lines:
    settings, n_rows = model.settings, model.folds.n_sources
    members = [f"{member.name} ({member.kind})" for member in model.members]
    return [
        ("model", f"recipe {settings['recipe']}, combiner {settings['combiner']['plugin']}"),
        ("catalogue", settings["catalog"] or "none, or in memory"),
        ("training rows", f"{n_rows:,} in {len(model.fold_chains)} folds" if n_rows else "none"),
        ("bands", ", ".join(model.spec.bands) or "none"),
        ("other columns", ", ".join(model.columns) or "none"),
        ("populations", ", ".join(model.selectors) or "none"),
        ("members", ", ".join(members)),
        ("grid", f"{len(model.grid):,} nodes from {model.grid.z[0]:g} to {model.grid.z[-1]:g}"),
        *(("note", note) for note in model.notes),
    ]

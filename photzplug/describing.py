"""Descriptions of files and plugins, for `inspect` and `plugins`."""

from __future__ import annotations

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from photzplug import modelfile, options
from photzplug.catalog import describe_table
from photzplug.config import Config, load_config
from photzplug.contracts import CatalogFormat, PzReader
from photzplug.errors import CompanionError, InputError, PluginError, suggest
from photzplug.external import is_pz, read_pz
from photzplug.grid import Grid
from photzplug.model import Model
from photzplug.pdfs import PDFs
from photzplug.registry import KINDS, registry

Lines = list[tuple[str, str]]
_SAMPLED_ROWS = 2000


def describe_file(path: Path, format: str | None, settings: Mapping[str, str]) -> tuple[Lines, Any]:
    """Labelled lines, and a model's scores. An output folder is both a model and P(z)."""
    if format or settings:
        return _describe_pz(read_pz(path, format, **settings)), None
    if modelfile.is_model(path) or modelfile.is_model(path / "model.hdf5"):
        model = modelfile.load(path)
        held = _describe_pz(read_pz(path)) if (path / "pz.hdf5").exists() else []
        return [*held, *_describe_model(model)], model.metrics
    if path.suffix.casefold() == ".toml":
        return _describe_config(load_config(path)), None
    if not is_pz(path) and _is_table(path):
        return describe_table(path), None
    if path.is_file() and path.stat().st_size and not is_pz(path):
        raise InputError(f"{path} is not a catalogue, a P(z) file or a model of a known format")
    try:
        return _describe_pz(read_pz(path)), None
    except CompanionError as error:
        with suppress(InputError):
            return [("note", str(error)), *describe_table(path)], None
        raise


def _is_table(path: Path) -> bool:
    return path.exists() and bool(registry.recognising(CatalogFormat, path)[0])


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
    first = ["none"] if reader.ids is None else [str(source) for source in reader.ids[:4]]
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
    settings, n_rows = model.settings, len(model.folds.id_folds)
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


def list_plugins() -> list[tuple[str, str, str, str]]:
    return [
        (
            label.replace("_", " "),
            offer.plugin.name,
            offer.package,
            _doc(offer.plugin).split("\n")[0],
        )
        for kind, label in KINDS.items()
        for offer in registry.offers(kind)
    ]


def describe_plugin(name: str) -> list[tuple[str, list[tuple[str, str, str]]]]:
    """For each plugin of this name, its description and each option's name, type and default."""
    found = [
        (
            f"{offer.plugin.name} ({label}, from {offer.package})\n\n{_doc(offer.plugin)}",
            _options(offer.plugin),
        )
        for kind, label in KINDS.items()
        for offer in registry.offers(kind)
        if offer.plugin.name.casefold() == name.casefold()
    ]
    if not found:
        hint = suggest(name, [row[1] for row in list_plugins()])
        raise PluginError(
            " ".join([f"there is no plugin named {name!r}.", hint, *broken_plugins()])
        )
    return found


def broken_plugins() -> list[str]:
    return [f"{who} failed to load: {why}" for who, why in registry.broken.items()]


def _doc(plugin: type) -> str:
    return inspect.getdoc(plugin) or ""


def _options(plugin: type) -> list[tuple[str, str, str]]:
    if not options.option_names(plugin):
        return []
    schema = TypeAdapter(plugin).json_schema()
    required = schema.get("required", ())
    return [
        (name, _type(entry), "required" if name in required else _default(entry.get("default")))
        for name, entry in schema["properties"].items()
    ]


def _default(value: Any) -> str:
    return "not set" if value is None else json.dumps(value)


def _type(schema: Mapping[str, Any]) -> str:
    if choices := schema.get("anyOf"):
        return " or ".join(_type(choice) for choice in choices if choice.get("type") != "null")
    if choices := schema.get("enum"):
        return " or ".join(map(json.dumps, choices))
    if schema.get("type") == "array":
        return f"list of {_type(schema.get('items') or schema.get('prefixItems', [{}])[0])}"
    signs = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
    bounds = [f"{sign} {schema[key]:g}" for key, sign in signs.items() if key in schema]
    return ", ".join([schema.get("format") or schema.get("type", "any"), *bounds])

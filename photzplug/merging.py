"""Merging other codes' P(z): the ordinary pipeline, with external members only."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from photzplug.config import Config, ConfigLike, load_config
from photzplug.errors import ConfigError
from photzplug.external import External
from photzplug.fitting import fit, unfitted_model
from photzplug.inputs import Partition
from photzplug.model import Model
from photzplug.parallel import Progress
from photzplug.result import Result

Members = Sequence[Any] | Mapping[str, Any]


def merge(
    members: Members, field: ConfigLike | None = None, *, workers: int | None = 1, **overrides: Any
) -> Result:
    """One consensus, in memory, of paths, readers or P(z) in memory, listed or keyed by name.

    With a `field`, rows follow its catalogue, and calibration and trust are fitted on its spectra.
    Without one, the combination is cautious and uncalibrated. Keywords are as for `fit`.
    """
    config = merge_config(members, field, **overrides)
    model = merge_model(config, workers, Progress())
    candidates = {name: [entry] for name, entry in config.external.items()}
    opened = Partition("", config.catalog, candidates).open(model.reading())
    return model.predict_input(opened, workers, model.notes)


def merge_config(members: Members, field: ConfigLike | None, **overrides: Any) -> Config:
    """A file that the field lists keeps its name and its settings there."""
    config = load_config({} if field is None else field, **overrides)
    if field is not None and config.catalog is None:
        raise ConfigError("the field must name its 'catalog'")
    if isinstance(members, str | os.PathLike):
        members = [members]
    listed = {_main_file(entry): (name, entry) for name, entry in config.external.items()}
    listed.pop(None, None)
    given = members.items() if isinstance(members, Mapping) else [(None, m) for m in members]
    entries = [(name, External.parse(member, "members", Path.cwd())) for name, member in given]
    stems = [_stem(entry) for _, entry in entries]
    external: dict[str, External] = {}
    for (name, entry), stem in zip(entries, stems, strict=True):
        path = _main_file(entry)
        if path in listed:
            own_name, own = listed[path]
            name, entry = name or own_name, replace(own, source=entry.source)
        name = name or (
            f"{path.parent.name}/{path.name}" if path and stems.count(stem) > 1 else stem
        )
        external[name if name not in external else f"{name} ({len(external) + 1})"] = entry
    if not (external := external or config.external):
        raise ConfigError("there is nothing to merge: give P(z) files")
    return config.for_merging(external)


def merge_model(config: Config, workers: int | None, progress: Progress) -> Model:
    if config.catalog is None:
        return unfitted_model(config)
    return fit(config, workers=workers, progress=progress)


def _main_file(entry: External) -> Path | None:
    paths = [entry.source] if isinstance(entry.source, Path) else entry.source.files
    return paths[0].resolve() if paths else None


def _stem(entry: External) -> str:
    path = _main_file(entry)
    return (path.name.partition(".")[0] or path.name) if path else "member"

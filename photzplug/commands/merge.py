"""Merging other codes' P(z): the ordinary pipeline, with external members only."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from photzplug.config.field import Config, ConfigLike, load_without_estimators
from photzplug.contracts import PzReader
from photzplug.errors import ConfigError
from photzplug.inputs.external import External, sole_run
from photzplug.inputs.join import require_matches
from photzplug.inputs.joined_catalog import Partition
from photzplug.model.model import Model
from photzplug.model.result import Result
from photzplug.parallel import Progress
from photzplug.storage.names import output_folder

Members = Sequence[Any] | Mapping[str, Any]


def merge(
    members: Members, field: ConfigLike | None = None, *, workers: int | None = 1, **overrides: Any
) -> Result:
    """Merge other codes' P(z) into one consensus, in memory.

    Args:
        members: Paths, readers or P(z) in memory, listed or keyed by name.
        field: A configuration. With one, rows follow its catalogue, and the calibration and the
            members' weights are fitted on its spectra. Without one, the combination is cautious and
            uncalibrated.
        workers: The number of threads, or None for all the usable cores.
        **overrides: Settings that replace the field's, as for `fit`.

    Returns:
        The P(z) and their summary.
    """
    config = merge_config(members, field, **overrides)
    model = merge_model(config, workers, Progress())
    candidates = {name: [entry] for name, entry in config.external.items()}
    reading = model.reading(accept_zero_points=config.accept_zero_points)
    opened = Partition("", config.catalog, candidates).open(reading)
    require_matches(opened.joined, [opened.joined])
    return model.predict_input(opened, workers, model.notes)


def merge_config(members: Members, field: ConfigLike | None, **overrides: Any) -> Config:
    """A file that the field lists keeps its name and its settings there.

    Args:
        members: As for `merge`. If there are none, the field's own are taken.
        field: A configuration, or None.
        **overrides: Settings that replace the field's.

    Returns:
        A configuration with those members and no estimator.
    """
    config = load_without_estimators({} if field is None else field, **overrides)
    if field is not None and config.catalog is None:
        raise ConfigError(f"{config.file or 'the field'}: the key 'catalog' is required")
    if isinstance(members, str | os.PathLike | PzReader):
        members = [members]
    given = members.items() if isinstance(members, Mapping) else [(None, m) for m in members]
    entries = [External.parse(member, "members", Path.cwd()) for _, member in given]
    paths = [_main_file(entry) for entry in entries]
    listed = {
        path.resolve(): (name, entry)
        for name, entry in config.external.items()
        if entries and (path := _main_file(entry))
    }
    external: dict[str, External] = {}
    for (name, member), entry, path in zip(given, entries, paths, strict=True):
        if path and config.catalog is None and isinstance(entry.source, Path):
            # The folder of one run would otherwise be taken for partitions.
            entry = replace(entry, source=path) if entry.source.is_dir() else entry
        if path and path.resolve() in listed and not isinstance(member, Mapping):
            own_name, own = listed[path.resolve()]
            name, entry = name or own_name, replace(own, source=entry.source)
        name = name or (_short_name(path, paths) if path else "member")
        external[name if name not in external else f"{name} ({len(external) + 1})"] = entry
    if not (external := external or config.external):
        raise ConfigError("there is nothing to merge: give P(z) files")
    return config.for_merging(external)


def merge_model(config: Config, workers: int | None, progress: Progress) -> Model:
    """Fit the merge, if there is a catalogue to fit it on.

    Args:
        config: What `merge_config` gave.
        workers: The number of threads.
        progress: Is told of each step.

    Returns:
        The model.
    """
    from photzplug import fitting  # here, as `predict` and `convert` need none of it

    if config.catalog is None:
        return fitting.unfitted_model(config)
    return fitting.fit(config, workers=workers, progress=progress)


def _main_file(entry: External) -> Path | None:
    """One path for a member, whether it was given by its file or by its folder."""
    paths = [entry.source] if isinstance(entry.source, Path) else entry.source.files
    if not paths:
        return None
    path = paths[0] if entry.format or entry.settings else sole_run(paths[0]) or paths[0]
    return output_folder(path) or path


def _short_name(path: Path, paths: Sequence[Path | None]) -> str:
    """The file's stem or, if others share that, the shortest end of its path that they do not."""
    stem = path.name.partition(".")[0]
    others = [other for other in paths if other and other != path]
    if stem and all(other.name.partition(".")[0] != stem for other in others):
        return stem
    length = 1
    while any(other.parts[-length:] == path.parts[-length:] for other in others):
        length += 1
    return "/".join(path.parts[-length:])

"""Checks of a configuration against the files that it names, made before a fit starts."""

from __future__ import annotations

from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import open_table
from photzplug.catalog.tables import first_present
from photzplug.config.field import Config
from photzplug.data.ids import ID_NAMES
from photzplug.data.sources import GALAXY
from photzplug.errors import ConfigError, InputError
from photzplug.inputs.joined_catalog import open_if_rows
from photzplug.inputs.partitions import find_partitions
from photzplug.model.outliers import P_OUTLIER
from photzplug.model.result import OWN_COLUMNS

_MOST_COMPARED = 2000
WAYS_WITHOUT_SPECTRA = (
    "With few or no spectra, give two or more bands a `filter` and use the default recipe "
    "(`photzplug filters` lists the curves), borrow another field's spectra with "
    "[extra_training], or combine other codes' files with `photzplug merge --field`"
)


def can_do_without_spectra(config: Config) -> bool:
    plugins = (entry.choice.plugin for entry in config.method.estimators.values())
    return any(plugin.pretrained or not plugin.needs_spectra for plugin in plugins)


def check_inputs(config: Config) -> None:
    if config.catalog is None:
        raise ConfigError("the key 'catalog' is required")
    if not (
        config.spec.z_spec
        or config.extra_training
        or (config.external and not config.method.estimators)
        or can_do_without_spectra(config)
    ):
        raise ConfigError(
            "set 'z_spec' to the column of spectroscopic redshifts: these estimators need them. "
            + WAYS_WITHOUT_SPECTRA
        )
    origins = {f"estimators.{name}": e.origin for name, e in config.method.estimators.items()}
    origins |= {f"external.{name}": entry.origin for name, entry in config.external.items()}
    paths: dict[str, Any] = {
        "catalog": config.catalog,
        **{f"external.{name}": entry.source for name, entry in config.external.items()},
        **{f"extra_training.{name}": e.catalog for name, e in config.extra_training.items()},
        **{f"{where}.trained_on": origin.trained_on for where, origin in origins.items()},
    }
    for key, path in paths.items():
        if isinstance(path, Path):
            _require_exists(path, key)
    if config.spec.id is None:
        for where, origin in origins.items():
            if origin.trained_on is not None:
                raise ConfigError(f"{where}: trained_on lists ids, so set the catalogue's 'id'")
        _require_safe_pairing(config)
    _require_distinct_columns(config)


def _require_exists(path: Path, key: str) -> None:
    """A glob passes: what it matches is judged where it is expanded."""
    if path.exists() or any(sign in str(path) for sign in "*?["):
        return
    beside = [other.name for other in islice(path.parent.glob("*"), _MOST_COMPARED)]
    nearest = get_close_matches(path.name, beside, n=1)
    hint = (
        f"Did you mean {nearest[0]!r}?" if nearest else "Paths start from the .toml file's folder."
    )
    raise InputError(f"{key}: {path}: no such file. {hint}")


def _require_safe_pairing(config: Config) -> None:
    """Without `id`, rows are paired by position. Refuse that where ids could contradict it."""
    first = find_partitions(config.catalog, config.external, False)[0]
    opened = {name: open_if_rows(candidates) for name, candidates in first.external.items()}
    readers = {name: found[1] for name, found in opened.items() if found}
    listed = [(name, reader.ids) for name, reader in readers.items() if reader.ids is not None]
    if not listed:
        return
    (name, ids), *others = listed
    table = open_table(first.catalog, config.spec.catalog_format, config.spec.catalog_options)
    if column := first_present(table, ID_NAMES):
        raise ConfigError(f'external.{name} has ids, so join by them: set id = "{column}"')
    for other, theirs in others:
        if not np.array_equal(ids.astype(str), theirs.astype(str)):
            raise ConfigError(
                f"external.{name} and external.{other} list different ids, or in another order, "
                "so they cannot be joined by position. Set 'id' to the catalogue's column of ids"
            )


def _require_distinct_columns(config: Config) -> None:
    taken = {name.casefold() for name in (*OWN_COLUMNS, P_OUTLIER.name, GALAXY, "ra", "dec")}
    kept = [
        name for name in config.spec.keep if name.casefold() not in ("id", "z_spec", "ra", "dec")
    ]
    for key, names in (("populations", config.populations), ("keep", dict.fromkeys(kept))):
        for name in names:
            if name.casefold() in taken:
                raise ConfigError(f"{key}: the output already has a column {name!r}; rename one")
            taken.add(name.casefold())

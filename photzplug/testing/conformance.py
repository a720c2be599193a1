"""The one call that checks a plugin of any kind."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from photzplug import contracts
from photzplug.config.method import PluginSpec
from photzplug.contracts import Plugin
from photzplug.data.sources import Sources
from photzplug.errors import ConfigError
from photzplug.plugin_host.kinds import kind_of
from photzplug.plugin_host.registry import register
from photzplug.testing import formats, methods, presets, samples
from photzplug.testing.promises import require

_CHECKS: dict[type[Plugin], Callable[[Any, Sources, Sources], None]] = {
    contracts.Estimator: methods.check_estimator,
    contracts.Deriver: methods.check_deriver,
    contracts.Classifier: methods.check_classifier,
    contracts.FilterLibrary: methods.check_filter_library,
    contracts.Preset: presets.check_preset,
    contracts.Prior: methods.check_prior,
    contracts.Combiner: methods.check_combiner,
    contracts.Selector: methods.check_selector,
    contracts.Weighting: methods.check_weighting,
    contracts.Recipe: methods.check_recipe,
}


def check_plugin(
    plugin: type[Plugin],
    options: Mapping[str, Any] | None = None,
    *,
    example: str | os.PathLike[str] | None = None,
    sources: Sources | None = None,
) -> None:
    """Check that a plugin keeps its contract.

    Args:
        plugin: Its class.
        options: As in a configuration.
        example: One of its files, which a format needs.
        sources: What other kinds are tried on; by default `example_sources()`. Any required column
            that they lack is filled with numbers from 0 to 1.

    Raises:
        PluginError: With the promise that was broken.
    """
    kind, printed = kind_of(plugin), StringIO()
    with register(plugin), redirect_stdout(printed), redirect_stderr(printed):
        choice = PluginSpec.parse(
            kind, {**(options or {}), "plugin": plugin.name}, "options", Path()
        )
        created = choice.create()
        if kind in _CHECKS:
            sources = _with_columns(sources or samples.example_sources(), created)
            cut = len(sources) // 5
            known, new = (samples.with_awkward_rows(s) for s in (sources[cut:], sources[:cut]))
            _CHECKS[kind](choice.create, known, new)
        elif example is None:
            raise ConfigError("to check a format, give the path of one of its files as `example`")
        elif isinstance(created, contracts.Importer):
            formats.check_importer(created, Path(example))
        else:
            formats.check_format(created, Path(example))
    require(not printed.getvalue(), plugin, f"not print, but printed {printed.getvalue()[:80]!r}")


def _with_columns(sources: Sources, plugin: Plugin) -> Sources:
    """As in a run, a plugin sees only the columns that it asks for."""
    rng = np.random.default_rng(0)
    names = plugin.required_columns()
    return replace(
        sources, columns={n: sources.columns.get(n, rng.random(len(sources))) for n in names}
    )

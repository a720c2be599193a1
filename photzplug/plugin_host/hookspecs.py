"""The hooks through which a package offers its plugins. Each returns a list of classes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from photzplug import contracts

hookspec = pluggy.HookspecMarker("photzplug")
hookimpl = pluggy.HookimplMarker("photzplug")


@hookspec
def photzplug_estimators() -> Sequence[type[contracts.Estimator]]:
    """Methods that give each source a P(z)."""
    return ()


@hookspec
def photzplug_priors() -> Sequence[type[contracts.Prior]]:
    """Redshift priors."""
    return ()


@hookspec
def photzplug_combiners() -> Sequence[type[contracts.Combiner]]:
    """Ways to merge members."""
    return ()


@hookspec
def photzplug_derivers() -> Sequence[type[contracts.Deriver]]:
    """Quantities that follow from the consensus."""
    return ()


@hookspec
def photzplug_classifiers() -> Sequence[type[contracts.Classifier]]:
    """Ways to tell stars, galaxies and quasars apart."""
    return ()


@hookspec
def photzplug_filter_libraries() -> Sequence[type[contracts.FilterLibrary]]:
    """Filter curves by name."""
    return ()


@hookspec
def photzplug_presets() -> Sequence[type[contracts.Preset]]:
    """Surveys' data models."""
    return ()


@hookspec
def photzplug_selectors() -> Sequence[type[contracts.Selector]]:
    """Ways to pick out a population."""
    return ()


@hookspec
def photzplug_weightings() -> Sequence[type[contracts.Weighting]]:
    """Ways to weight the training rows."""
    return ()


@hookspec
def photzplug_pz_formats() -> Sequence[type[contracts.PzFormat]]:
    """Readers of P(z) files."""
    return ()


@hookspec
def photzplug_catalog_formats() -> Sequence[type[contracts.CatalogFormat]]:
    """Readers of tables."""
    return ()


@hookspec
def photzplug_importers() -> Sequence[type[contracts.Importer]]:
    """Readers of other codes' parameter files."""
    return ()


@hookspec
def photzplug_recipes() -> Sequence[type[contracts.Recipe]]:
    """Named sets of defaults."""
    return ()

"""The kinds of plugin: the contract, the name and the hook of each."""

from __future__ import annotations

from typing import Any

from photzplug import contracts
from photzplug.contracts import Plugin
from photzplug.errors import PluginError

KINDS: dict[type[Plugin], str] = {
    contracts.Estimator: "estimator",
    contracts.Prior: "prior",
    contracts.Combiner: "combiner",
    contracts.Deriver: "deriver",
    contracts.Classifier: "classifier",
    contracts.Selector: "selector",
    contracts.Weighting: "weighting",
    contracts.PzFormat: "pz_format",
    contracts.CatalogFormat: "catalog_format",
    contracts.FilterLibrary: "filter_library",
    contracts.Importer: "importer",
    contracts.Preset: "preset",
    contracts.Recipe: "recipe",
}


def kind_of(plugin: Any) -> type[Plugin]:
    for kind in KINDS:
        if isinstance(plugin, type) and issubclass(plugin, kind):
            return kind
    bases = ", ".join(kind.__name__ for kind in KINDS)
    raise PluginError(f"{plugin!r} is not a class that derives from one of {bases}")


def fault_of(plugin: Any, kind: type[Plugin]) -> str | None:
    """Why a class cannot serve as a plugin of this kind, if it cannot."""
    if not (isinstance(plugin, type) and issubclass(plugin, kind)):
        return f"{plugin!r} is not a subclass of {kind.__name__}"
    if not isinstance(getattr(plugin, "name", None), str):
        return f"{plugin.__name__} has no `name`"
    if missing := getattr(plugin, "__abstractmethods__", None):
        return f"{plugin.__name__} lacks {', '.join(sorted(missing))}"
    return None


def label_of(kind: type[Plugin]) -> str:
    return KINDS[kind].replace("_", " ")


def hook_name(kind: type[Plugin]) -> str:
    return f"photzplug_{KINDS[kind]}s".replace("librarys", "libraries")

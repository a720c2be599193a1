"""The `[derived]` table, and the derivers that a configuration calls for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from photzplug.astro.cosmology import distance_table
from photzplug.config.method import MethodSpec, PluginSpec
from photzplug.config.sections import Radio
from photzplug.contracts import Deriver, Wanted
from photzplug.errors import ConfigError, naming
from photzplug.filters import FilterSpec, resolve
from photzplug.plugin_host import options
from photzplug.plugin_host.registry import registry

MAX_FILTERS = 32
_UNITS = {"h0": "km / (s Mpc)", "tcmb0": "K", "m_nu": "eV"}  # what astropy assumes of a number


def _as_settings(cosmology: Any) -> Any:
    """An astropy cosmology becomes its class's name and arguments, and quantities numbers."""
    if hasattr(cosmology, "parameters"):
        given = {key: value for key, value in cosmology.parameters.items() if value is not None}
        cosmology = {"model": type(cosmology).__name__, **given}
    if not isinstance(cosmology, Mapping):
        return cosmology
    return {key: _plain(key, value) for key, value in cosmology.items()}


def _plain(key: str, value: Any) -> Any:
    if hasattr(value, "unit"):
        value = value.to_value(_UNITS.get(key.casefold(), ""))
    return value.tolist() if hasattr(value, "tolist") else value


@dataclass(frozen=True)
class Derived:
    """docs/derived.md explains each key."""

    rest_frame: dict[str, Any] = field(default_factory=dict)
    cosmology: Annotated[str | dict[str, Any] | None, BeforeValidator(_as_settings)] = None
    write: bool = True

    @classmethod
    def parse(cls, settings: Any, folder: Path) -> Derived:
        """A curve that is not a library's is given in place, so that no file is needed later."""
        given = options.parse(cls, settings, "derived")
        if given.cosmology is not None:
            with naming("derived.cosmology"):
                distance_table(given.cosmology)
        if len(given.rest_frame) > MAX_FILTERS:
            raise ConfigError(f"derived.rest_frame: the limit is {MAX_FILTERS} filters")
        filters: dict[str, Any] = {}
        for name, entry in given.rest_frame.items():
            where = f"derived.rest_frame.{name}"
            if not re.fullmatch(r"\w{1,40}", name, re.ASCII):
                raise ConfigError(f"{where}: a column's name takes up to 40 letters, digits and _")
            if twins := [other for other in filters if other.casefold() == name.casefold()]:
                raise ConfigError(
                    f"{where}: FITS cannot tell it from {twins[0]}. Rename one, as in {name}_sdss"
                )
            spec = FilterSpec.parse(entry, where, folder)
            with naming(where):
                curve = resolve(spec, band=name)
            filters[name] = spec.name if spec.is_named else options.dump(FilterSpec.parse(curve))
        return replace(given, rest_frame=filters)

    def derivers(self, method: MethodSpec, radio: Radio | None) -> dict[str, PluginSpec[Deriver]]:
        """The derivers that propose themselves and have no entry in `method`, then the entries."""
        estimators = {name: entry.choice.plugin.name for name, entry in method.estimators.items()}
        wanted = Wanted(
            estimators, self.rest_frame, self.cosmology, options.dump(radio) if radio else None
        )
        listed = {choice.plugin for choice in method.derivers.values()}
        proposed = {}
        for offer in registry.offers(Deriver) if self.write else ():
            name = offer.plugin.name
            if offer.plugin not in listed and (entry := offer.plugin.propose(wanted)) is not None:
                proposed[name] = PluginSpec.parse(Deriver, {"plugin": name, **entry}, name, Path())
        return proposed | {name: _completed(spec, wanted) for name, spec in method.derivers.items()}


def _completed(spec: PluginSpec[Deriver], wanted: Wanted) -> PluginSpec[Deriver]:
    """An entry's options that are None, such as its cosmology, become those that it proposes."""
    entry = spec.plugin.propose(wanted) or {}
    settings = {key: entry.get(key) if own is None else own for key, own in spec.settings.items()}
    return replace(spec, settings=settings)

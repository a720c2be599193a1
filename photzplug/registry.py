"""Finding plugins. Built-in and outside plugins arrive by the same entry points and hooks."""

from __future__ import annotations

import sys
import threading
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, TypeVar

import pluggy

from photzplug import contracts, hookspecs, options
from photzplug.contracts import Plugin
from photzplug.errors import ConfigError, InputError, PluginError, suggest

P = TypeVar("P", bound=Plugin)

KINDS: dict[type[Plugin], str] = {
    contracts.Estimator: "estimator",
    contracts.Prior: "prior",
    contracts.Combiner: "combiner",
    contracts.Selector: "selector",
    contracts.Weighting: "weighting",
    contracts.PzFormat: "pz_format",
    contracts.CatalogFormat: "catalog_format",
    contracts.Recipe: "recipe",
}


@dataclass(frozen=True)
class Offer:
    """A plugin class and the package that offers it."""

    plugin: Any
    package: str


class Registry:
    """The plugins on offer. One that is broken is noted in `broken` and stops nothing else."""

    def __init__(self) -> None:
        self.broken: dict[str, str] = {}
        self.files: list[Path] = []
        self._packages: dict[int, str] = {}
        self._offers: dict[type[Plugin], list[Offer]] = {}
        self._manager = pluggy.PluginManager("photzplug")
        self._manager.add_hookspecs(hookspecs)
        self._lock = threading.RLock()
        self._loaded = False

    def register(self, hooks: object, package: str) -> None:
        """Add a module or object whose functions are marked with `hookimpl`."""
        with self._lock:
            if self._manager.is_registered(hooks):
                return
            try:
                self._manager.register(hooks, name=str(id(hooks)))
                self._manager.check_pending()
            except pluggy.PluginValidationError as error:
                self._manager.unregister(hooks)
                raise PluginError(f"{package}: {error}") from error
            self._packages[id(hooks)] = package
            self._offers.clear()

    def load_file(self, path: Path) -> None:
        """Run a local .py file, and add its hooks."""
        path = path.expanduser().resolve()
        name = f"photzplug_local_{zlib.crc32(bytes(path)):x}"
        with self._lock:
            if path in self.files:
                return
            spec = spec_from_file_location(name, path)
            if not (path.is_file() and spec and spec.loader):
                raise PluginError(f"{path}: there is no such .py file")
            sys.modules[name] = module = module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except Exception as error:
                raise PluginError(
                    f"{path} failed to load: {type(error).__name__}: {error}"
                ) from error
            self.register(module, path.name)
            if not self._manager.get_hookcallers(module):
                raise PluginError(f"{path} has no function marked with photzplug.hookimpl")
            self.files.append(path)

    def offers(self, kind: type[Plugin]) -> list[Offer]:
        with self._lock:
            self._load_entry_points()
            if kind not in self._offers:
                self._offers[kind] = self._collect(kind)
            return self._offers[kind]

    def find(self, kind: type[Plugin], name: str) -> Offer:
        label = KINDS[kind].replace("_", " ")
        offers = self.offers(kind)
        named = [offer for offer in offers if offer.plugin.name.casefold() == name.casefold()]
        if len(named) > 1:
            packages = " and ".join(offer.package for offer in named)
            raise PluginError(f"the {label} name {name!r} is taken by both {packages}; rename one")
        if not named:
            hint = suggest(name, [offer.plugin.name for offer in offers])
            failures = "".join(f" {who} failed to load: {why}." for who, why in self.broken.items())
            raise PluginError(f"there is no {label} named {name!r}. {hint}{failures}")
        return named[0]

    def create(
        self,
        kind: type[P],
        name: str,
        settings: Mapping[str, Any],
        where: str,
        folder: Path | None = None,
    ) -> P:
        """The named plugin with checked options. `where` says where the user wrote them."""
        try:
            offer = self.find(kind, name)
        except PluginError as error:
            raise PluginError(f"{where}: {error}") from None
        return options.parse(offer.plugin, settings, where, folder)

    def identify(self, kind: type[Plugin], path: Path) -> str:
        """The name of the one format that recognises the file."""
        if not path.exists():
            raise InputError(f"{path}: no such file")
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{path}: the file is empty")
        formats = [offer.plugin for offer in self.offers(kind)]
        names = [plugin.name for plugin in formats if plugin.identify(path)]
        if len(names) > 1:
            raise ConfigError(f"{path} could be {' or '.join(names)}; set its format")
        if not names:
            what = "P(z) file" if kind is contracts.PzFormat else "table"
            known = ", ".join(plugin.name for plugin in formats)
            raise InputError(f"{path} is not a {what} of a known format ({known})")
        return names[0]

    def _load_entry_points(self) -> None:
        # pluggy's own loader stops at the first broken plugin and skips a repeated name silently.
        if self._loaded:
            return
        self._loaded = True
        for entry in entry_points(group="photzplug"):
            package = entry.dist.name if entry.dist else entry.module
            try:
                self.register(entry.load(), package)
            except Exception as error:
                self.broken[f"{package} ({entry.value})"] = f"{type(error).__name__}: {error}"

    def _collect(self, kind: type[Plugin]) -> list[Offer]:
        offers = []
        for hook in getattr(self._manager.hook, f"photzplug_{KINDS[kind]}s").get_hookimpls():
            package = self._packages[id(hook.plugin)]
            try:
                offers += [Offer(_checked(plugin, kind), package) for plugin in hook.function()]
            except Exception as error:
                self.broken[f"{package} ({KINDS[kind]}s)"] = f"{type(error).__name__}: {error}"
        return sorted(offers, key=lambda offer: offer.plugin.name)


def _checked(plugin: Any, kind: type[Plugin]) -> Any:
    if not (isinstance(plugin, type) and issubclass(plugin, kind)):
        raise TypeError(f"{plugin!r} is not a subclass of {kind.__name__}")
    if not isinstance(getattr(plugin, "name", None), str):
        raise TypeError(f"{plugin.__name__} has no `name`")
    if missing := getattr(plugin, "__abstractmethods__", None):
        raise TypeError(f"{plugin.__name__} lacks {', '.join(sorted(missing))}")
    return plugin


registry = Registry()

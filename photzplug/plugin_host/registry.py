"""Finding plugins. Built-in and outside plugins arrive by the same entry points and hooks."""

from __future__ import annotations

import copyreg
import os
import sys
import threading
import zlib
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, TypeVar

import pluggy

from photzplug.contracts import Plugin
from photzplug.errors import PhotzplugError, PluginError, cause_of, list_failures, suggest
from photzplug.plugin_host import hookspecs, options
from photzplug.plugin_host.kinds import KINDS, fault_of, hook_name, kind_of, label_of

P = TypeVar("P", bound=Plugin)


@dataclass(frozen=True)
class Offer:
    """A plugin class and the package that offers it."""

    plugin: Any
    package: str


def register(*plugins: Any) -> ExitStack:
    """Offer plugins to this process.

    Args:
        *plugins: Classes, modules of hooks, or the paths of .py files.

    Returns:
        What withdraws them: call its `close()`, or use it in a `with` statement.
    """
    with ExitStack() as undo:
        for plugin in plugins:
            if isinstance(plugin, str | os.PathLike):
                hooks = registry.load_file(Path(plugin))
            elif isinstance(plugin, type | Plugin):
                hooks = registry.add_class(plugin)
            else:
                hooks = registry.add_hooks(plugin, getattr(plugin, "__name__", repr(plugin)))
            if hooks is not None:
                undo.callback(registry.remove, hooks)
        return undo.pop_all()


class Registry:
    """The plugins on offer. One that is broken is noted in `broken` and stops nothing else.

    The methods that add plugins return what `remove` takes, or None if they were already there.
    """

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("photzplug")
        self._manager.add_hookspecs(hookspecs)
        self._packages: dict[int, str] = {}
        self._entry_names: dict[int, str] = {}
        self._answers: dict[Any, list[Any]] = {}
        self._files: dict[Path, ModuleType] = {}
        self._classes: dict[tuple[str, str], object] = {}
        self._offers: dict[type[Plugin], list[Offer]] = {}
        self._unloadable: dict[str, str] = {}
        self._faulty: dict[str, str] = {}
        self._lock = threading.RLock()
        self._loaded = False

    @property
    def broken(self) -> dict[str, str]:
        """Why each could not be loaded, keyed by text that starts with its package."""
        return self._unloadable | self._faulty

    @property
    def files(self) -> list[Path]:
        """The local .py files that have been loaded."""
        return list(self._files)

    def add_hooks(self, hooks: object, package: str) -> object | None:
        """Add `hooks`, a module or object with functions marked `hookimpl`, as from `package`."""
        with self._lock:
            if self._manager.is_registered(hooks):
                return None
            try:
                self._manager.register(hooks, name=str(id(hooks)))
                self._manager.check_pending()
            except pluggy.PluginValidationError as error:
                self.remove(hooks)
                hint = suggest("", map(hook_name, KINDS))
                raise PluginError(
                    f"{package} has a hook that is misnamed or takes arguments. {hint}"
                ) from error
            if not self._manager.get_hookcallers(hooks):
                self.remove(hooks)
                raise PluginError(f"{package} has no function marked with photzplug.hookimpl")
            self._packages[id(hooks)] = package
            self._offers.clear()
        return hooks

    def add_class(self, plugin: Any) -> object | None:
        """Add a `plugin` class. It replaces its earlier self, as when a notebook is run again."""
        kind = kind_of(plugin)
        if fault := fault_of(plugin, kind):
            raise PluginError(fault)
        key = plugin.__module__, plugin.__qualname__
        with self._lock:
            if any(offer.plugin is plugin for offer in self.offers(kind)):
                return None
            self.remove(self._classes.pop(key, None))
            if taken := self.named(kind, plugin.name):
                raise _clash(kind, [*taken, Offer(plugin, ".".join(key))])
            hook = {hook_name(kind): hookspecs.hookimpl(lambda: [plugin])}
            self._classes[key] = self.add_hooks(SimpleNamespace(**hook), plugin.__module__)
            return self._classes[key]

    def load_file(self, path: Path) -> object | None:
        """Run the local .py file at `path`, and add its hooks."""
        path = path.expanduser().resolve()
        name = f"photzplug_local_{zlib.crc32(bytes(path)):x}"
        with self._lock:
            if path in self._files:
                return None
            spec = spec_from_file_location(name, path)
            if not (path.is_file() and spec and spec.loader):
                raise PluginError(f"{path}: there is no such .py file")
            sys.modules[name] = module = module_from_spec(spec)
            try:
                spec.loader.exec_module(module)
            except (Exception, SystemExit) as error:
                raise PluginError(f"{path} failed to load: {cause_of(error)}") from error
            self.add_hooks(module, path.name)
            self._files[path] = module
            # Another process cannot import these classes, so their pickles name the file.
            for cls in vars(module).values():
                if isinstance(cls, type) and issubclass(cls, Plugin) and cls.__module__ == name:
                    copyreg.pickle(cls, partial(_reduce_by_file, path))
        return module

    def remove(self, hooks: object) -> None:
        """Withdraw `hooks`, as a method that adds plugins returned them."""
        with self._lock:
            if self._manager.is_registered(hooks):
                self._manager.unregister(hooks)
            self._files = {path: held for path, held in self._files.items() if held is not hooks}
            self._offers.clear()
            self._faulty.clear()

    def offers(self, kind: type[Plugin]) -> list[Offer]:
        """The plugins of this `kind`, in order of name."""
        with self._lock:
            self._load_entry_points()
            if kind not in self._offers:
                self._offers[kind] = self._collect(kind, self._hooks(kind))
            return self._offers[kind]

    def named(self, kind: type[Plugin], name: str) -> list[Offer]:
        """The plugins of this `kind` and `name`, in any letter case.

        If a package offers one at an entry point of that very name, its other hooks are not
        called, so that what they import is not loaded.
        """
        name = name.casefold()

        def matching(offers: list[Offer]) -> list[Offer]:
            return [offer for offer in offers if offer.plugin.name.casefold() == name]

        with self._lock:
            self._load_entry_points()
            if kind not in self._offers:
                hooks = self._hooks(kind)
                own = [hook for hook in hooks if self._entry_names.get(id(hook.plugin)) == name]
                if settled := {offer.package for offer in matching(self._collect(kind, own))}:
                    rest = [h for h in hooks if self._packages[id(h.plugin)] not in settled]
                    return matching(self._collect(kind, own + rest))
            return matching(self.offers(kind))

    def find(self, kind: type[Plugin], name: str) -> Offer:
        """The one plugin of this `kind` and `name`, in any letter case, or a `PluginError`."""
        named = self.named(kind, name)
        if len(named) > 1:
            raise _clash(kind, named)
        if not named:
            hint = suggest(name, [offer.plugin.name for offer in self.offers(kind)])
            raise PluginError(
                f"there is no {label_of(kind)} named {name!r}. {hint}{list_failures(self.broken)}"
            )
        return named[0]

    def create(
        self,
        kind: type[P],
        name: str,
        settings: Mapping[str, Any],
        where: str,
        folder: Path | None = None,
    ) -> P:
        """Make a plugin, with checked options.

        Args:
            kind: Its contract.
            name: Its name.
            settings: Its options.
            where: Where the user wrote them, for messages.
            folder: What paths among them are relative to.

        Returns:
            The plugin, unfitted.
        """
        try:
            offer = self.find(kind, name)
        except PluginError as error:
            raise PluginError(f"{where}: {error}") from None
        try:
            return options.parse(offer.plugin, settings, where, folder)
        except PhotzplugError:
            raise
        except Exception as error:
            raise PluginError(
                f"{where}: the plugin {name!r} from {offer.package} cannot be created. It must be "
                f"a dataclass whose fields are options that TOML can hold. {cause_of(error)}"
            ) from error

    def _load_entry_points(self) -> None:
        # pluggy's own loader stops at the first broken plugin and skips a repeated name silently.
        if self._loaded:
            return
        self._loaded = True
        for entry in entry_points(group="photzplug"):
            package = entry.dist.name if entry.dist else entry.module
            try:
                self.add_hooks(hooks := entry.load(), package)
                self._entry_names[id(hooks)] = entry.name.casefold()
            except (Exception, SystemExit) as error:
                self._unloadable[f"{package} ({entry.value})"] = cause_of(error)

    def _hooks(self, kind: type[Plugin]) -> list[Any]:
        return getattr(self._manager.hook, hook_name(kind)).get_hookimpls()

    def _collect(self, kind: type[Plugin], hooks: list[Any]) -> list[Offer]:
        offers: dict[type, Offer] = {}
        for hook in hooks:
            package = self._packages[id(hook.plugin)]
            try:
                plugins = self._answers.get(hook) or list(hook.function())
            except Exception as error:
                self._faulty[f"{package} ({hook_name(kind)})"] = cause_of(error)
                continue
            if id(hook.plugin) in self._entry_names:  # It may make new classes at each call.
                self._answers[hook] = plugins
            for plugin in plugins:
                if fault := fault_of(plugin, kind):
                    self._faulty[f"{package} ({getattr(plugin, '__name__', plugin)})"] = fault
                else:
                    offers.setdefault(plugin, Offer(plugin, package))
        return sorted(offers.values(), key=lambda offer: offer.plugin.name)


def _clash(kind: type[Plugin], offers: list[Offer]) -> PluginError:
    name, packages = offers[0].plugin.name, " and ".join(offer.package for offer in offers)
    return PluginError(
        f"the {label_of(kind)} name {name!r} is taken by both {packages}; rename one"
    )


def _reduce_by_file(path: Path, plugin: Plugin) -> Any:
    return _from_file, (path, type(plugin).__name__), plugin.__getstate__()


def _from_file(path: Path, name: str) -> Plugin:
    registry.load_file(path)
    return object.__new__(getattr(registry._files[path], name))


registry = Registry()

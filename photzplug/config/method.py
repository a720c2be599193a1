"""Which plugins a fit uses, and with what options: the part of a configuration that recipes set."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import Field

from photzplug.config.labels import Labels
from photzplug.contracts import Classifier, Combiner, Deriver, Estimator, Plugin, Prior, Weighting
from photzplug.errors import ConfigError, suggest
from photzplug.inputs.seen_spectra import SeenSpectra
from photzplug.plugin_host import options
from photzplug.plugin_host.registry import registry

P = TypeVar("P", bound=Plugin)


@dataclass(frozen=True)
class PluginSpec(Generic[P]):
    """A plugin's class and its checked options."""

    plugin: type[P]
    settings: dict[str, Any]

    @classmethod
    def parse(
        cls, kind: Any, entry: Any, where: str, folder: Path, key: str = "plugin"
    ) -> PluginSpec:
        settings = _as_table(entry, where, key)
        name = settings.pop(key, None)
        if not isinstance(name, str):
            hint = suggest("", [offer.plugin.name for offer in registry.offers(kind)])
            raise ConfigError(f"{where}: set {key!r} to the name of a plugin. {hint}")
        plugin = registry.create(kind, name, settings, where, folder)
        return cls(type(plugin), {o: getattr(plugin, o) for o in options.option_names(plugin)})

    def create(self) -> P:
        """A fresh, unfitted plugin."""
        return options.parse(self.plugin, self.settings, self.plugin.name)

    def to_dict(self, key: str = "plugin") -> dict[str, Any]:
        return {key: self.plugin.name, **options.dump(self.create())}


@dataclass(frozen=True)
class EstimatorSpec:
    """An estimator with no `population` learns from every source, and gives each a P(z)."""

    choice: PluginSpec[Estimator]
    population: str | None
    origin: SeenSpectra


@dataclass(frozen=True)
class Fitting:
    """How the stages are fitted. docs/configuration.md explains each key."""

    folds: Annotated[int, Field(ge=2, le=50)] = 5
    calibrate_members: bool = True
    calibrate_consensus: bool = True
    by_population: bool = True
    unflagged: Annotated[float, Field(ge=0, le=100)] = 0.3


@dataclass(frozen=True)
class MethodSpec:
    """The plugin for each stage of a fit.

    `priors` has an entry for each population that has its own, and one under "" for the rest.
    """

    KEYS: ClassVar[tuple[str, ...]] = (
        "weighting",
        "prior",
        "estimators",
        "combiner",
        "cautious_combiner",
        "baselines",
        "derivers",
        "classes",
        "fitting",
    )

    weighting: PluginSpec[Weighting]
    priors: dict[str, PluginSpec[Prior]]
    estimators: dict[str, EstimatorSpec]
    combiner: PluginSpec[Combiner]
    cautious_combiner: PluginSpec[Combiner]
    baselines: dict[str, PluginSpec[Combiner]]
    derivers: dict[str, PluginSpec[Deriver]]
    classifier: PluginSpec[Classifier] | None
    labels: Labels
    fitting: Fitting

    @classmethod
    def parse(
        cls,
        defaults: Mapping[str, Any],
        given: Mapping[str, Any],
        populations: Sequence[str],
        folder: Path,
    ) -> MethodSpec:
        def choose(kind: Any, key: str) -> PluginSpec:
            entry = _overlay(defaults.get(key, {}), given.get(key, {}), key)
            return PluginSpec.parse(kind, entry, key, folder)

        changes = options.table(given.get("fitting", {}), "fitting")
        stages = options.overlay(defaults.get("fitting", {}), changes)
        fitting = options.parse(Fitting, stages, "fitting")
        prior = _overlay(defaults.get("prior", {}), given.get("prior", {}), "prior")
        baselines = _overlay_named(defaults, given, "baselines")
        classifier, labels = _classes(defaults.get("classes", {}), given.get("classes", {}), folder)
        return cls(
            weighting=choose(Weighting, "weighting"),
            priors=_priors(prior, populations, fitting.by_population, folder),
            estimators={
                name: _estimator(entry, f"estimators.{name}", populations, folder)
                for name, entry in _overlay_named(defaults, given, "estimators").items()
            },
            combiner=choose(Combiner, "combiner"),
            cautious_combiner=choose(Combiner, "cautious_combiner"),
            baselines={
                name: PluginSpec.parse(Combiner, entry, f"baselines.{name}", folder)
                for name, entry in baselines.items()
            },
            derivers={
                name: PluginSpec.parse(Deriver, entry, f"derivers.{name}", folder)
                for name, entry in _overlay_named(defaults, given, "derivers").items()
            },
            classifier=classifier,
            labels=labels,
            fitting=fitting,
        )

    def to_dict(self) -> dict[str, Any]:
        own_priors = {name: prior.to_dict() for name, prior in self.priors.items() if name}
        return {
            "weighting": self.weighting.to_dict(),
            "prior": self.priors[""].to_dict() | {"populations": own_priors},
            "estimators": {
                name: entry.choice.to_dict()
                | {"population": entry.population}
                | entry.origin.to_dict()
                for name, entry in self.estimators.items()
            },
            "combiner": self.combiner.to_dict(),
            "cautious_combiner": self.cautious_combiner.to_dict(),
            "baselines": {name: choice.to_dict() for name, choice in self.baselines.items()},
            "derivers": {name: choice.to_dict() for name, choice in self.derivers.items()},
            "classes": (self.classifier.to_dict() if self.classifier else {"plugin": False})
            | options.dump(self.labels),
            "fitting": options.dump(self.fitting),
        }


def _as_table(entry: Any, where: str, key: str = "plugin") -> dict[str, Any]:
    """A bare name stands for a plugin with its default options."""
    if isinstance(entry, str):
        return {key: entry}
    return options.lower_keys(options.table(entry, where), (key, "population", "populations"))


def _overlay(default: Any, entry: Any, where: str) -> dict[str, Any]:
    """The recipe's options stay in force unless the user picks another plugin."""
    default, entry = _as_table(default, where), _as_table(entry, where)
    merged = options.overlay(default, entry)
    return merged if _plugin_name(merged) == _plugin_name(default) else entry


def _overlay_named(
    defaults: Mapping[str, Any], given: Mapping[str, Any], key: str
) -> dict[str, dict[str, Any]]:
    """An entry replaces the recipe's of the same name or role. False drops the recipe's."""
    recipe = {name: _as_table(entry, key) for name, entry in defaults.get(key, {}).items()}
    entries = dict(recipe)
    changes = options.table(given.get(key, {}), key)
    for name, entry in changes.items():
        where = f"{key}.{name}"
        if entry is False:
            if entries.pop(name, None) is None:
                raise ConfigError(f"{where}: the recipe has no such entry. {suggest(name, recipe)}")
            continue
        entries[name] = _overlay(recipe.get(name, {}), entry, where)
        for other, default in recipe.items():
            if other not in changes and _role(default) == _role(entries[name]):
                entries.pop(other, None)
    return entries


def _plugin_name(entry: Mapping[str, Any]) -> str:
    return str(entry.get("plugin")).casefold()


def _role(entry: Mapping[str, Any]) -> tuple[str, Any]:
    return _plugin_name(entry), entry.get("population")


def _estimator(
    entry: dict[str, Any], where: str, populations: Sequence[str], folder: Path
) -> EstimatorSpec:
    population = entry.pop("population", None)
    if population is not None:
        _require_population(population, populations, where)
    origin = SeenSpectra.take(entry, where, folder)
    choice = PluginSpec.parse(Estimator, entry, where, folder)
    if (origin.out_of_fold or origin.trained_on is not None) and not choice.plugin.pretrained:
        raise ConfigError(f"{where}: trained_on and out_of_fold are for models trained elsewhere")
    return EstimatorSpec(choice, population, origin)


def _classes(
    default: Any, given: Any, folder: Path
) -> tuple[PluginSpec[Classifier] | None, Labels]:
    """One table has the labels and the classifier's options. `plugin = false` leaves it out."""
    entry, own = _overlay(default, given, "classes"), options.option_names(Labels)
    name = entry.pop("plugin", False)
    plugin = None if name is False else registry.find(Classifier, str(name)).plugin
    theirs = options.option_names(plugin)
    entry = options.match_keys(entry, [*own, *theirs], "classes")
    labels = options.parse(Labels, {key: entry.pop(key) for key in own if key in entry}, "classes")
    if not plugin:
        return None, labels
    classifier = PluginSpec.parse(Classifier, {"plugin": name, **entry}, "classes", folder)
    inputs = [column.casefold() for column in classifier.create().required_columns()]
    if labels.column and labels.column.casefold() in inputs:
        raise ConfigError(f"classes: {labels.column!r} is the answer, so it cannot be an input too")
    return classifier, labels


def _priors(
    entry: dict[str, Any], populations: Sequence[str], by_population: bool, folder: Path
) -> dict[str, PluginSpec[Prior]]:
    own = options.table(entry.pop("populations", {}), "prior.populations")
    for name in own:
        _require_population(name, populations, "prior.populations")
    priors = {"": PluginSpec.parse(Prior, entry, "prior", folder)}
    for name in populations:
        if by_population or name in own:
            where = f"prior.populations.{name}"
            priors[name] = PluginSpec.parse(
                Prior, _overlay(entry, own.get(name, {}), where), where, folder
            )
    return priors


def _require_population(name: Any, populations: Sequence[str], where: str) -> None:
    if name not in populations:
        hint = suggest(str(name), populations)
        raise ConfigError(f"{where}: there is no population {name!r}. {hint}")

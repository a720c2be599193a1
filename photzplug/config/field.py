"""A field's configuration: the user's settings, checked and laid over a recipe's defaults."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from photzplug import limits
from photzplug.catalog import CatalogSpec
from photzplug.config.derived import Derived
from photzplug.config.method import MethodSpec, PluginSpec
from photzplug.config.sections import Compared, GridSettings, Output, Radio
from photzplug.contracts import Deriver, Recipe, Selector
from photzplug.data.sources import ALL, GALAXY
from photzplug.errors import ConfigError, InputError, naming, suggest
from photzplug.inputs.external import External
from photzplug.plugin_host import options
from photzplug.plugin_host.registry import registry


@dataclass(frozen=True)
class ExtraTraining:
    catalog: Any
    spec: CatalogSpec


@dataclass(frozen=True)
class _Scalars:
    recipe: str = "default"
    seed: Annotated[int, Field(ge=0)] = 0
    accept_zero_points: bool = False


@dataclass(frozen=True)
class Config:
    """Everything that a fit needs. Build it with `load_config`.

    Args:
        name: The field's name, for the report.
        catalog: A path, or a table in memory.
        spec: How the catalogue's columns are read.
        recipe: The name of the recipe that gave the defaults.
        seed: Seeds every random choice.
        populations: The selector of each population.
        method: The estimators, prior, combiner and the like.
        external: Other codes' P(z), by member name.
        extra_training: Further catalogues with spectra.
        grid: The redshifts of the P(z).
        radio: The radio flux column and its frequency, if any.
        output: What is written, and how.
        file: The configuration file, if there was one.
        accept_zero_points: Go on although the photometry looks as if on another zero point.
        compare: Columns of other photo-z, by name, to score beside the output.
        derived: The rest-frame filters and the cosmology of the derived columns.
    """

    name: str
    catalog: Any
    spec: CatalogSpec
    recipe: str
    seed: int
    populations: dict[str, PluginSpec[Selector]]
    method: MethodSpec
    external: dict[str, External] = field(default_factory=dict)
    extra_training: dict[str, ExtraTraining] = field(default_factory=dict)
    grid: GridSettings = field(default_factory=GridSettings)
    radio: Radio | None = None
    output: Output = field(default_factory=Output)
    file: str | None = None
    accept_zero_points: bool = False
    compare: dict[str, Compared] = field(default_factory=dict)
    derived: Derived = field(default_factory=Derived)

    def __post_init__(self) -> None:
        if shared := sorted(set(self.external) & set(self.method.estimators)):
            raise ConfigError(f"{shared[0]!r} names both an estimator and an external member")
        if (count := len(self.external) + len(self.method.estimators)) > limits.MAX_MEMBERS:
            raise ConfigError(f"there are {count} members, and the limit is {limits.MAX_MEMBERS}")

    @property
    def derivers(self) -> dict[str, PluginSpec[Deriver]]:
        """Those that `[derived]` and `[radio]` call for, then those of `[derivers]`."""
        return self.derived.derivers(self.method, self.radio)

    def for_merging(self, external: dict[str, External]) -> Config:
        method = replace(self.method, estimators={})
        derived = replace(self.derived, rest_frame={})
        return replace(self, external=external, method=method, extra_training={}, derived=derived)

    def to_dict(self) -> dict[str, Any]:
        """The settings in force, as JSON. Tables in memory are left out."""
        extras = {
            name: _catalog_settings(extra.catalog, extra.spec)
            for name, extra in self.extra_training.items()
        }
        return {
            **_catalog_settings(self.catalog, self.spec),
            "recipe": self.recipe,
            "seed": self.seed,
            "accept_zero_points": self.accept_zero_points,
            "populations": {n: c.to_dict("selector") for n, c in self.populations.items()},
            **self.method.to_dict(),
            "external": {name: entry.to_dict() for name, entry in self.external.items()},
            "extra_training": extras,
            "grid": options.dump(self.grid),
            "radio": self.radio and options.dump(self.radio),
            "derived": options.dump(self.derived),
            "output": options.dump(self.output),
            "compare": {name: options.dump(entry) for name, entry in self.compare.items()},
        }


ConfigLike = Config | Mapping[str, Any] | str | os.PathLike[str]
_TABLES = (
    "populations",
    "external",
    "extra_training",
    "grid",
    "radio",
    "derived",
    "output",
    "compare",
)
_SCALARS = ("recipe", "seed", "accept_zero_points")
KEYS = ["catalog", *_SCALARS, *_TABLES, *CatalogSpec.KEYS, *MethodSpec.KEYS]


def load_config(source: ConfigLike, **overrides: Any) -> Config:
    """Read and check a field's configuration.

    Args:
        source: A TOML file, a dict with the same keys, or a `Config`.
        **overrides: These replace its keys; for `grid`, `output` and `fitting`, just the settings
            that they give.

    Returns:
        The settings in force, with the recipe's filled in.
    """
    return _load(source, overrides, with_estimators=True)


def load_without_estimators(source: ConfigLike, **overrides: Any) -> Config:
    """As `load_config`, for a merge: estimators are neither checked nor imported."""
    return _load(source, overrides, with_estimators=False)


def _load(source: ConfigLike, overrides: dict[str, Any], with_estimators: bool) -> Config:
    overrides = {key: value for key, value in overrides.items() if value is not None}
    if isinstance(source, Config):
        if overrides:
            raise ConfigError("a Config is already complete: give overrides to load_config")
        return source
    if isinstance(source, Mapping):
        return _parse(source, overrides, Path.cwd(), "photzplug", with_estimators)
    path = Path(source).expanduser().absolute()
    settings = _read_toml(path)
    with naming(str(source)):
        config = _parse(settings, overrides, path.parent, path.parent.name, with_estimators)
    return replace(config, file=str(source))


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.is_dir():
            raise ConfigError(f"{path} is a folder; give the field's .toml file")
        if path.stat().st_size > limits.MAX_CONFIG_BYTES:
            raise ConfigError(f"{path} is too large to be a configuration; give a .toml file")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ConfigError(
            f"{path} is not a TOML file in UTF-8. For a catalogue, `photzplug init` writes one"
        ) from error
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from error


def _parse(
    settings: Mapping[str, Any], overrides: Any, folder: Path, name: str, with_estimators: bool
) -> Config:
    given = {k: v for k, v in options.match_keys(settings, KEYS, "").items() if v is not None}
    # Paths in the file are relative to it, and those from the caller to the caller.
    folders = dict.fromkeys(KEYS, folder)
    for key, value in options.match_keys(overrides, KEYS, "").items():
        if key in ("grid", "output", "fitting"):
            value = options.overlay(
                options.table(given.get(key, {}), key), options.table(value, key)
            )
        given[key], folders[key] = value, Path.cwd()

    def entries(key: str) -> Iterable[tuple[str, Any]]:
        return options.table(given.get(key, {}), key).items()

    scalars = options.parse(_Scalars, _pick(given, _SCALARS), "")
    populations = {
        label: PluginSpec.parse(Selector, entry, f"populations.{label}", folder, key="selector")
        for label, entry in entries("populations")
    }
    if reserved := [label for label in populations if label.casefold() in (GALAXY, ALL)]:
        raise ConfigError(f"populations.{reserved[0]}: that name is reserved; choose another")
    labels = [*populations, GALAXY]
    recipe = registry.create(Recipe, scalars.recipe, {}, "recipe")
    spec = CatalogSpec.parse(_pick(given, CatalogSpec.KEYS), folder).with_filters()
    has_a_colour = len(spec.filters) > 1
    defaults = (recipe.defaults_with_filters if has_a_colour else recipe.defaults)(labels)
    if not with_estimators:
        defaults, given["estimators"] = {**defaults, "estimators": {}}, {}
    method = MethodSpec.parse(defaults, _pick(given, MethodSpec.KEYS), labels, folder)
    if column := method.labels.column:
        # As a kept column it is read wherever a catalogue has it, and never required at `predict`.
        others = (name for name in spec.keep if name.casefold() != column.casefold())
        spec = spec if column in spec.keep else replace(spec, keep=(*others, column))
    return Config(
        name=name,
        catalog=_catalog(given.get("catalog"), folders["catalog"]),
        spec=spec,
        recipe=recipe.name,
        seed=scalars.seed,
        accept_zero_points=scalars.accept_zero_points,
        populations=populations,
        method=method,
        external={
            label: External.parse(entry, f"external.{label}", folders["external"])
            for label, entry in entries("external")
        },
        extra_training={
            label: _extra(entry, f"extra_training.{label}", spec, folders["extra_training"])
            for label, entry in entries("extra_training")
        },
        grid=options.parse(GridSettings, given.get("grid", {}), "grid"),
        radio=options.parse(Radio, given["radio"], "radio") if "radio" in given else None,
        derived=Derived.parse(given.get("derived", {}), folders["derived"]),
        output=options.parse(Output, given.get("output", {}), "output"),
        compare={
            label: Compared.parse(entry, f"compare.{label}") for label, entry in entries("compare")
        },
    )


def _extra(entry: Any, where: str, main: CatalogSpec, folder: Path) -> ExtraTraining:
    """From a table of catalogue keys, or from another field's file, whose other keys are unused."""
    keys = ["catalog", *CatalogSpec.KEYS]
    from_file = isinstance(entry, str | os.PathLike)
    if from_file:
        path = folder / Path(entry).expanduser()
        with naming(where):
            settings = options.match_keys(_read_toml(path), KEYS, str(path))
        entry, folder = _pick(settings, keys), path.parent
    given = options.match_keys(options.table(entry, where), keys, where)
    for key in ("catalog", "z_spec", "bands"):
        if key not in given:
            raise ConfigError(f"{where}: the key {key!r} is required")
    with naming(where):
        spec = CatalogSpec.parse(_pick(given, CatalogSpec.KEYS), folder)
    foreign = [band for band in spec.bands if band not in main.bands]
    if foreign and (not from_file or len(foreign) == len(spec.bands)):
        hint = suggest(foreign[0], main.bands)
        raise ConfigError(f"{where}: band {foreign[0]!r} is not one of the field's. {hint}")
    shared = {band: columns for band, columns in spec.bands.items() if band in main.bands}
    spec = replace(spec, bands=shared, reference_band=next(iter(shared), None), keep=())
    with naming(where):
        for band, curve in spec.with_filters().filters.items():
            if band in main.filters and abs(curve.pivot / main.filters[band].pivot - 1) > 0.02:
                raise ConfigError(
                    f"band {band!r} is {curve.name} here and {main.filters[band].name} in the "
                    "field, which differ. Give one of them another name"
                )
    return ExtraTraining(_catalog(given["catalog"], folder), spec)


def _catalog(source: Any, folder: Path) -> Any:
    if isinstance(source, int | float | list):
        raise ConfigError(f"catalog = {source!r} is not allowed: give one path, folder or glob")
    return folder / Path(source).expanduser() if isinstance(source, str | os.PathLike) else source


def _catalog_settings(catalog: Any, spec: CatalogSpec) -> dict[str, Any]:
    return {"catalog": str(catalog) if isinstance(catalog, Path) else None, **spec.to_dict()}


def _pick(settings: Mapping[str, Any], keys: Any) -> dict[str, Any]:
    return {key: settings[key] for key in keys if key in settings}

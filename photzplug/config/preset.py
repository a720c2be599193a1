"""What a preset's file may hold."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BeforeValidator

from photzplug.catalog.cuts import Cut, as_list
from photzplug.catalog.spec import BandSpec
from photzplug.config.sections import Radio
from photzplug.contracts import Preset
from photzplug.errors import ConfigError, cause_of
from photzplug.filters.libraries import named_filters
from photzplug.plugin_host import options

Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
COLUMN_KEYS = ("mag", "flux", "err", "ivar", "extinction", "transmission")


@dataclass(frozen=True)
class SurveyBand:
    """One of a survey's bands. `label` is how columns spell it, if not by its name."""

    filter: str | None = None
    label: str | None = None
    extinction: float | None = None
    vega_offset: float | None = None
    softening: float | None = None
    reference: bool = False
    unique: bool = False
    beside: Names = ()


@dataclass(frozen=True)
class Layout:
    """One way in which a survey names its photometry. `settings` are a band's own keys."""

    settings: dict[str, Any]
    bands: Names = ()
    labels: Names = ()
    requires: Names = ()
    complete: bool = False
    dereddened: bool = False
    check: str = ""


@dataclass(frozen=True)
class Camera:
    """Other `filters`, for the rows that pass the first cut in `when` whose column is there."""

    title: str
    when: Any
    filters: dict[str, str]


@dataclass(frozen=True)
class DataModel:
    """A checked preset. docs/presets.md describes each key."""

    source: str
    bands: Any
    photometry: Any = ()
    words: Names = ()
    id: Annotated[tuple[Names, ...], BeforeValidator(as_list)] = ()
    quality: dict[str, Cut] = field(default_factory=dict)
    ebv: Names = ()
    morphology: Names = ()
    exclude: Any = ()
    other_camera: Any = None
    radio: dict[str, Any] = field(default_factory=dict)
    name: str = ""
    title: str = ""

    @classmethod
    def of(cls, preset: Preset) -> DataModel:
        """Check the tables of a `preset`, or raise a `ConfigError` that names the key."""
        where = f"preset {preset.name}"
        try:
            tables = preset.data_model()
        except Exception as error:
            raise ConfigError(f"{where} cannot be read: {cause_of(error)}") from error
        given = options.parse(cls, tables, where)
        bands = {
            name: options.parse(SurveyBand, band, f"{where}: bands.{name}")
            for name, band in options.table(given.bands, f"{where}: bands").items()
        }
        camera = given.other_camera
        if camera is not None:
            camera = options.parse(Camera, camera, f"{where}: other_camera")
            camera = dataclasses.replace(camera, when=_cuts(camera.when, f"{where}: other_camera"))
        known = {name.casefold() for name, _ in named_filters()}
        for name in [
            *(b.filter for b in bands.values()),
            *(camera.filters.values() if camera else ()),
        ]:
            if name is not None and name.casefold() not in known:
                raise ConfigError(f"{where}: no filter is named {name!r}")
        if given.radio:
            options.parse(Radio, given.radio, f"{where}: radio")
        return dataclasses.replace(
            given,
            name=preset.name,
            title=(preset.__doc__ or preset.name).partition("\n")[0].rstrip("."),
            bands=bands,
            photometry=[
                _layout(table, bands, f"{where}: photometry") for table in as_list(given.photometry)
            ],
            exclude=_cuts(given.exclude, f"{where}: exclude"),
            other_camera=camera,
        )


def _cuts(tables: Any, where: str) -> list[Cut]:
    return [options.parse(Cut, table, where) for table in as_list(tables)]


def _layout(table: Any, bands: dict[str, SurveyBand], where: str) -> Layout:
    own = [key for key in options.option_names(Layout) if key != "settings"]
    known = [*own, *options.option_names(BandSpec)]
    settings = options.match_keys(options.table(table, where), known, where)
    chosen = {key: settings.pop(key) for key in own if key in settings}
    layout = options.parse(Layout, chosen | {"settings": settings}, where)
    names = layout.bands or tuple(bands)
    if unknown := [name for name in names if name not in bands]:
        raise ConfigError(f"{where}: {unknown[0]!r} is not in [bands]")
    if layout.labels and len(layout.labels) != len(names):
        raise ConfigError(f"{where}: give one of `labels` for each of its {len(names)} bands")
    if settings.get("system") == "vega":
        if lacking := [name for name in names if bands[name].vega_offset is None]:
            raise ConfigError(f"{where}: it is on Vega, so give bands.{lacking[0]} a `vega_offset`")
        if "flux" in settings and "zero_point" not in settings:
            raise ConfigError(f"{where}: a flux on Vega needs its `zero_point`")
    options.parse(BandSpec, settings | ({"system": None} if "flux" in settings else {}), where)
    labels = layout.labels or tuple(bands[name].label or name for name in names)
    return dataclasses.replace(layout, bands=names, labels=labels)

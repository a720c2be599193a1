"""The configuration keys that say how to read a catalogue."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from photzplug import limits
from photzplug.catalog.aliases import IdColumns
from photzplug.catalog.cuts import Cut, as_list
from photzplug.catalog.ranges import Ranges
from photzplug.catalog.tables import TableSource
from photzplug.catalog.units import microjansky
from photzplug.contracts import TableReader
from photzplug.errors import ConfigError, naming, suggest
from photzplug.filters import FilterSpec, resolve
from photzplug.plugin_host import options
from photzplug.plugin_host.options import Positive


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Magnitude = Annotated[float, Field(gt=-100, lt=100)]
Markers = Annotated[tuple[float, ...], BeforeValidator(as_list)]


@dataclass(frozen=True)
class BandSpec:
    """The columns of one band, and what their values mean."""

    mag: str | None = None
    flux: str | None = None
    err: str | Positive | None = None
    ivar: str | None = None
    element: Annotated[int, Field(ge=0)] | None = None
    unit: str | None = None
    zero_point: Magnitude | None = None
    offset: Magnitude | None = None
    system: Annotated[Literal["ab", "vega", "asinh"] | None, BeforeValidator(_lower)] = None
    vega_offset: Magnitude | None = None
    softening: Positive | None = None
    extinction: str | Annotated[float, Field(ge=0, lt=100)] | None = None
    transmission: str | None = None
    limit_sigma: Positive | None = None
    filter: Any = None  # a FilterSpec, once parsed
    measured: Markers = ()
    not_observed: Markers = ()
    non_detection: Markers = ()
    err_not_observed: Markers = ()
    err_non_detection: Markers = ()
    err_upper_limit: Markers = ()

    def __post_init__(self) -> None:
        if (self.mag is None) == (self.flux is None):
            raise ValueError("give one of `mag` and `flux`, as a column name")
        if (self.err is None) == (self.ivar is None):
            raise ValueError("give one of `err` and `ivar`, as a column name")
        if self.extinction is not None and self.transmission is not None:
            raise ValueError("give `extinction` or `transmission`, not both")
        foreign = ("unit", "zero_point") if self.mag else ("system", "vega_offset", "softening")
        for key in foreign:
            if getattr(self, key) is not None:
                raise ValueError(
                    f"`{key}` does not apply to a {'magnitude' if self.mag else 'flux'}"
                )
        for key, system in (("vega_offset", "vega"), ("softening", "asinh")):
            if getattr(self, key) is not None and self.system != system:
                raise ValueError(f'`{key}` needs system = "{system}"')
        if self.unit is not None and self.zero_point is not None:
            raise ValueError("give `unit` or `zero_point`, not both")
        if self.unit is not None and microjansky(self.unit) is None:
            raise ValueError(
                f"unit = {self.unit!r} is not a flux per frequency, such as uJy, nJy or "
                "nanomaggy. For other fluxes give the AB `zero_point`"
            )

    @property
    def value(self) -> str:
        return self.mag or self.flux or ""


@dataclass(frozen=True)
class RedshiftSpec:
    """Where the spectroscopic redshifts are: in the catalogue, or in a second one."""

    column: str
    quality: Any = ()  # of Cut, once parsed
    catalog: TableSource = None
    catalog_format: str | None = None
    catalog_options: dict[str, Any] = field(default_factory=dict)
    id: IdColumns = None
    ra: str | None = None
    dec: str | None = None
    radius_arcsec: Positive | None = None

    def __post_init__(self) -> None:
        by_sky = self.ra or self.dec or self.radius_arcsec
        if self.catalog is None and (self.id or by_sky):
            raise ValueError("give the `catalog` that holds the redshifts")
        if self.id and by_sky:
            raise ValueError("join by `id` or by position (`ra`, `dec`, `radius_arcsec`), not both")


@dataclass(frozen=True)
class CatalogSpec:
    """How to read a catalogue. Build it with `parse`.

    `ranges` and `filters` are no settings: `with_ranges` learns the first, and `with_filters` reads
    the second.
    """

    KEYS: ClassVar[tuple[str, ...]]

    id: IdColumns = None
    z_spec: RedshiftSpec | None = None
    reference_band: str | None = None
    bands: dict[str, BandSpec] = field(default_factory=dict)
    ra: str | None = None
    dec: str | None = None
    keep: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    exclude: tuple[Cut, ...] = ()
    ebv: str | None = None
    catalog_format: str | None = None
    catalog_options: dict[str, Any] = field(default_factory=dict)
    ranges: Ranges | None = None
    filters: dict[str, Any] = field(default_factory=dict)  # of FilterCurve

    @classmethod
    def parse(cls, settings: Mapping[str, Any], folder: Path | None = None) -> CatalogSpec:
        """Check the keys of `KEYS`. Paths are relative to `folder`."""
        saved = settings.get("ranges")
        given = {key: value for key, value in settings.items() if key != "ranges"}
        given = options.match_keys(given, list(cls.KEYS), "")
        tables = {
            "ranges": None if saved is None else Ranges.from_dict(saved),
            "bands": _parse_bands(given.pop("bands", {}), folder),
            "z_spec": _parse_redshifts(given.pop("z_spec", None), folder),
            "exclude": _parse_cuts(given.pop("exclude", ()), "exclude"),
        }
        spec = dataclasses.replace(options.parse(cls, given, ""), **tables)  # type: ignore[arg-type]
        spec._check_extinction()
        return dataclasses.replace(spec, reference_band=spec._choose_reference())

    def to_dict(self) -> dict[str, Any]:
        """The settings that differ from the defaults, as JSON that `parse` takes back.

        Redshifts from a second table that is in memory are left out.
        """
        in_memory = self.z_spec is not None and isinstance(self.z_spec.catalog, TableReader)
        z_spec = None if in_memory else self.z_spec
        return _as_json(dataclasses.replace(self, z_spec=z_spec, filters={}))

    def with_filters(self) -> CatalogSpec:
        """With the curves that the bands name."""
        filters = {}
        for name, band in self.bands.items():
            if band.filter is not None:
                with naming(f"bands.{name}.filter"):
                    filters[name] = resolve(band.filter, band=name)
        return dataclasses.replace(self, filters=filters)

    def keeping(self, column: str) -> CatalogSpec:
        """A kept column is read wherever a catalogue has it, and is never required at `predict`."""
        others = (name for name in self.keep if name.casefold() != column.casefold())
        return self if column in self.keep else dataclasses.replace(self, keep=(*others, column))

    def for_another_catalog(self) -> CatalogSpec:
        """Without redshifts joined by id: in another catalogue, those ids are other sources."""
        by_id = self.z_spec is not None and self.z_spec.id is not None
        return dataclasses.replace(self, z_spec=None) if by_id else self

    def _choose_reference(self) -> str | None:
        spellings = {name.casefold(): name for name in self.bands}
        wanted = self.reference_band
        if wanted is None:
            return spellings.get("i") or spellings.get("r") or next(iter(self.bands), None)
        if wanted in self.bands:
            return wanted
        if wanted.casefold() not in spellings:
            hint = suggest(wanted, self.bands)
            raise ConfigError(f"reference_band = {wanted!r} is not in [bands]. {hint}")
        return spellings[wanted.casefold()]

    def _check_extinction(self) -> None:
        for name, band in self.bands.items():
            if self.ebv is None and isinstance(band.extinction, float) and band.extinction:
                raise ConfigError(
                    f"bands.{name}: an `extinction` coefficient needs `ebv`, the E(B-V) column"
                )
            if self.ebv is not None and band.extinction is None and band.transmission is None:
                raise ConfigError(
                    f"bands.{name}: `ebv` is set, so give `extinction`, the band's A/E(B-V) "
                    "(0 for no correction)"
                )


CatalogSpec.KEYS = tuple(
    key.name for key in dataclasses.fields(CatalogSpec) if key.name not in ("ranges", "filters")
)


def _parse_bands(bands: Any, folder: Path | None) -> dict[str, BandSpec]:
    if not isinstance(bands, Mapping):
        raise ConfigError('bands: expected a table, as in g = { mag = "g_mag", err = "g_err" }')
    if len(bands) > limits.MAX_BANDS:
        raise ConfigError(f"bands: there are {len(bands):,}, and the limit is {limits.MAX_BANDS}")
    return {name: _parse_band(band, f"bands.{name}", folder) for name, band in bands.items()}


def _parse_band(settings: Any, where: str, folder: Path | None) -> BandSpec:
    band = options.parse(BandSpec, settings, where)
    if band.filter is None:
        return band
    return dataclasses.replace(
        band, filter=FilterSpec.parse(band.filter, f"{where}.filter", folder)
    )


def _parse_redshifts(settings: Any, folder: Path | None) -> RedshiftSpec | None:
    if settings is None:
        return None
    spec = options.parse(RedshiftSpec, _with_column(settings), "z_spec", folder)
    return dataclasses.replace(spec, quality=_parse_cuts(spec.quality, "z_spec.quality"))


def _parse_cuts(cuts: Any, where: str) -> tuple[Cut, ...]:
    return tuple(options.parse(Cut, _with_column(cut), where) for cut in as_list(cuts))


def _with_column(settings: Any) -> Any:
    return {"column": settings} if isinstance(settings, str) else settings


def _as_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        pairs = vars(value).items()
        return {key: _as_json(item) for key, item in pairs if item not in (None, (), {})}
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, Path) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return value

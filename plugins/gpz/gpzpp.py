"""A model trained by GPz++, as a member of the hybrid."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from photzplug import ConfigError, Sources, Training
from photzplug.plugins.gpz.gpzpp_file import is_model, read_model
from photzplug.plugins.gpz.member import GPzMember, Missing
from photzplug.toolkit import AB_ZERO_POINT, MAGS_PER_LN_FLUX, is_marker, suggest

QUANTITIES = ("mag", "error", "ln_error", "log10_error", "column")


@dataclass
class GPzPlusPlus(GPzMember):
    """A model file that GPz++ trained.

    It predicts as `GPz` does (Almosallam et al. 2016), with no linear trend.

    Args:
        path: The file that GPz++ wrote as its MODEL_FILE.
        features: Each as BAND, QUANTITY:BAND or column:NAME, in the order of the training
            catalogue's columns. The file does not record that order.
        errors: The features' input noise, in the same form.
        softening: By band, in microjansky. These bands get asinh magnitudes.
        missing: "skip" a source that lacks a feature, or "marginalise" over that feature.
    """

    name: ClassVar[str] = "gpzpp"
    pretrained: ClassVar[bool] = True

    path: Path
    features: list[str]
    errors: list[str] | None = None
    softening: dict[str, float] = field(default_factory=dict)
    missing: Missing = "marginalise"

    def __post_init__(self) -> None:
        if self.errors is not None and len(self.errors) != len(self.features):
            raise ValueError("errors must have one entry for each of the features")
        for quantity, name in map(_split, self.errors or []):
            if quantity not in ("error", "column"):
                raise ValueError(f"errors must be 1-sigma errors: write 'error:{name}'")
        bands = self._names(columns=False)
        for band, softening in self.softening.items():
            if band not in bands:
                raise ValueError(f"softening: no feature uses {band!r}. {suggest(band, bands)}")
            if not 0 < softening < np.inf:
                raise ValueError(f"softening of {band!r} must be a positive flux in microjansky")

    @classmethod
    def describe_file(cls, path: Path) -> list[tuple[str, str]]:
        if not is_model(path):
            return []
        model, names = read_model(path)
        ranges = enumerate(zip(model.offset, model.scale, strict=True), 1)
        return [
            ("model", f'GPz++, for an estimator with plugin = "{cls.name}"'),
            ("basis functions", str(len(model.w))),
            ("mean redshift", f"{model.z_mean:.3g}"),
            ("features, by name", ", ".join(names)),
            *((f"feature {n}", f"{mean:.3g} +/- {sigma:.2g}") for n, (mean, sigma) in ranges),
            ("note", "The names are sorted, and the numbered features are not."),
        ]

    def required_columns(self) -> list[str]:
        return self._names(columns=True)

    def fit(self, training: Training) -> None:
        model, names = read_model(Path(self.path))
        if len(names) != len(self.features):
            raise ConfigError(
                f"{self.path} has {len(names)} features ({', '.join(names)}) but features lists "
                f"{len(self.features)}. List them in the order of the training catalogue's columns."
            )
        self.bands_ = self._names(columns=False)
        training.sources.band_indices(self.bands_)
        self._keep(model)
        ranges = zip(self.features, model.offset, model.scale, strict=True)
        listed = ", ".join(f"{entry} {mean:.3g} +/- {sigma:.2g}" for entry, mean, sigma in ranges)
        self.notes_ = [f"Check the order of the features. GPz++ was trained on {listed}."]

    def _names(self, columns: bool) -> list[str]:
        entries = map(_split, [*self.features, *(self.errors or [])])
        return list(dict.fromkeys(name for kind, name in entries if (kind == "column") == columns))

    def _inputs(self, sources: Sources) -> tuple[np.ndarray, np.ndarray | None]:
        scale = self.model_["scale"]
        features = self._read(sources, self.features, self.model_["offset"], scale)
        return features, self._read(sources, self.errors, 0, scale) if self.errors else None

    def _read(
        self, sources: Sources, entries: list[str], centre: np.ndarray | float, scale: np.ndarray
    ) -> np.ndarray:
        values = np.column_stack([self._values(sources, *_split(entry)) for entry in entries])
        far = np.abs(values - centre) > self.tuning_["marker_sigmas"] * scale
        return np.where(is_marker(values) & far, np.nan, values)

    def _values(self, sources: Sources, quantity: str, name: str) -> np.ndarray:
        if quantity == "column":
            return sources.numbers(name)
        (band,) = sources.band_indices([name])
        if name in self.softening:
            magnitude, error = _asinh_magnitudes(
                sources.flux[:, band], sources.error[:, band], self.softening[name]
            )
        else:
            magnitude, error = sources.magnitudes[:, band], sources.magnitude_errors[:, band]
        if quantity in ("mag", "error"):
            return magnitude if quantity == "mag" else error
        logarithm = np.log if quantity == "ln_error" else np.log10
        return logarithm(np.where(error > 0, error, np.nan))


def _split(entry: str) -> tuple[str, str]:
    """The quantity, and the band or column that it is of."""
    quantity, colon, name = entry.partition(":")
    if not colon:
        return "mag", entry
    if (folded := quantity.strip().casefold()) not in QUANTITIES:
        raise ValueError(f"{entry!r} asks for an unknown quantity. {suggest(folded, QUANTITIES)}")
    return folded, name.strip()


def _asinh_magnitudes(
    flux: np.ndarray, error: np.ndarray, softening: float
) -> tuple[np.ndarray, np.ndarray]:
    """Magnitudes and their errors, after Lupton, Gunn and Szalay (1999)."""
    ln_flux = np.arcsinh(flux / (2 * softening)) + np.log(softening)
    return (
        AB_ZERO_POINT - MAGS_PER_LN_FLUX * ln_flux,
        MAGS_PER_LN_FLUX * error / np.hypot(flux, 2 * softening),
    )

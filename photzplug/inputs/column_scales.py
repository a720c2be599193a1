"""Whether a catalogue has the columns that a model learned from, on the scale that it learned."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from photzplug.data.markers import BLANK_WORDS, as_numbers, as_words, is_marker
from photzplug.data.sources import MAGS_PER_LN_FLUX, Sources
from photzplug.errors import InputError

LEAST_VALUES = 20  # a column with fewer distinct ones holds classes, not a quantity
_LEAST_EXPECTED = 10


@dataclass
class ColumnScale:
    """What a fit saw of one column.

    Attributes:
        filled: The share of rows that must be expected to have a value; 0 if blanks are usual.
        bounds: The least median and greatest upper quartile of |value| that a selection of such
            sources could have. None for classes.
        median: Of |value|.
        magnitude: The median of the sources that have a value.
    """

    filled: float
    bounds: tuple[float, float] | None = None
    median: float = 0.0
    magnitude: float = 0.0

    @classmethod
    def of(cls, name: str, sources: Sources) -> ColumnScale:
        values = quantity_in(sources.columns[name])
        known = np.isfinite(values)
        continuous = len(np.unique(values[known])) >= LEAST_VALUES
        filled = float(np.mean(~blank_cells(sources.columns[name], doubtful=continuous)))
        # Only rows without spectra can show that a blank does not just mean "no spectrum".
        if filled < 0.98 and np.isnan(sources.z_spec).sum() >= _LEAST_EXPECTED:
            filled = 0.0
        if not continuous:
            return cls(filled)
        one_sign = abs(np.sign(values[known]).mean()) > 0.99
        levels = [0.005 if one_sign else 0.1, 0.5, 0.995]
        low, median, high = np.quantile(np.abs(values[known]), levels).tolist()
        # A deeper survey goes far below the least value, but no survey far above the greatest.
        bounds = low / max((high / low) ** 0.4, 1.25), high * max((high / low) ** 0.1, 1.25)
        return cls(filled, bounds, median, _median_magnitude(sources[known]))

    def fault(self, name: str, sample: Sources) -> str:
        """Why the `sample` cannot have this column as the fit did, or ""."""
        cells = sample.columns[name]
        filled = np.mean(~blank_cells(cells, doubtful=self.bounds is not None))
        if self.filled * len(sample) >= _LEAST_EXPECTED and filled < 0.1 * self.filled:
            return (
                f"has a value in {filled:.0%} of the rows, against {self.filled:.0%} in training, "
                f"so the model's scores do not hold. Fill it, or declare it (--absent {name})"
            )
        values = np.abs(quantity_in(cells))
        if self.bounds is None or (known := np.isfinite(values)).sum() < LEAST_VALUES:
            return ""
        median, quartile = np.quantile(values[known], [0.5, 0.75])
        # Fainter or brighter sources may differ by as much as their fluxes do.
        mags = np.nan_to_num(abs(_median_magnitude(sample[known]) - self.magnitude))
        leeway = np.exp(mags / MAGS_PER_LN_FLUX)
        if self.bounds[0] / leeway <= median and quartile <= self.bounds[1] * leeway:
            return ""
        return (
            f"is typically {median:.3g}, against {self.median:.3g} in training, and beyond the "
            "range there, so it seems to be in another unit. Convert it"
        )


def learn_scales(columns: Iterable[str], sources: Sources) -> dict[str, ColumnScale]:
    scalar = (name for name in columns if len(sources) and sources.columns[name].ndim == 1)
    return {name: ColumnScale.of(name, sources) for name in scalar}


def require_scales(scales: Mapping[str, ColumnScale], sample: Sources, where: str) -> None:
    """The `sample` lacks the columns that were declared absent."""
    for name, scale in scales.items():
        if name in sample.columns and (fault := scale.fault(name, sample)):
            raise InputError(
                f"{where}: column {name!r} {fault}.\n"
                "If it is right, pass --accept-zero-points (accept_zero_points=True)"
            )


def blank_cells(cells: np.ndarray, *, doubtful: bool) -> np.ndarray:
    """The cells that are empty or hold a marker. `doubtful` is as for `is_marker`."""
    try:
        return is_marker(as_numbers(cells, "").astype(np.float64), doubtful=doubtful)
    except InputError:
        return np.isin(as_words(cells), (*BLANK_WORDS, "nan", "-99", "-999"))


def quantity_in(cells: np.ndarray) -> np.ndarray:
    """The numbers, with NaN for any marker, and throughout a column of words."""
    try:
        numbers = as_numbers(cells, "").astype(np.float64)
    except InputError:
        return np.full(len(cells), np.nan)
    return np.where(is_marker(numbers, doubtful=True), np.nan, numbers)


def _median_magnitude(sources: Sources) -> float:
    magnitudes = sources.magnitude()
    known = magnitudes[np.isfinite(magnitudes)]
    return float(np.median(known)) if len(known) else np.nan

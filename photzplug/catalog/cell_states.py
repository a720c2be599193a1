"""Telling measurements from the markers that surveys write in their place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import partial

import numpy as np

from photzplug.catalog.spec import BandSpec
from photzplug.data.markers import MARKERS, NEGATIVE_NINES, NINES, SHORT_NINES, among
from photzplug.data.sources import Cell

_HUGE = 1e30


class CellReading(IntEnum):
    """What a cell was taken for, and whether its value or its error said so."""

    MEASURED = 0
    ABSENT_BY_VALUE = 1
    ABSENT_BY_ERROR = 2
    UNDETECTED_BY_VALUE = 3  # the error column may hold the limit
    UNDETECTED_BY_ERROR = 4  # no limit is known
    LIMIT_BY_ERROR = 5  # the value is the limit


STATE_OF = np.array([Cell.MEASURED] + [Cell.NOT_OBSERVED] * 2 + [Cell.UPPER_LIMIT] * 3, np.uint8)
_OVERRIDES = {  # the last that applies wins
    "err_upper_limit": CellReading.LIMIT_BY_ERROR,
    "err_non_detection": CellReading.UNDETECTED_BY_ERROR,
    "err_not_observed": CellReading.ABSENT_BY_ERROR,
    "non_detection": CellReading.UNDETECTED_BY_VALUE,
    "not_observed": CellReading.ABSENT_BY_VALUE,
}


def classify(
    values: np.ndarray, errors: np.ndarray, bands: Sequence[BandSpec], faintest: float
) -> np.ndarray:
    """The `CellReading` of each cell. Arrays are (bands, rows), all magnitudes or all fluxes.

    No real magnitude is as faint as `faintest`.
    """
    rules: Callable[[np.ndarray, np.ndarray], np.ndarray]
    if bands[0].mag:
        rules = partial(_read_magnitudes, faintest=faintest)
        plain = (values > 0) & (values < faintest) & (errors > 0) & (errors < NINES[0])
    else:
        rules = _read_fluxes
        plain = (values > -NINES[0]) & (values < _HUGE) & (errors > 0) & (errors < _HUGE)
    plain &= values != errors
    readings = np.zeros(values.shape, np.uint8)
    if len(odd := np.flatnonzero(~plain)):
        readings.ravel()[odd] = rules(values.ravel()[odd], errors.ravel()[odd])
    for row, band in enumerate(bands):
        if band.measured:
            real = among(values[row], band.measured) | among(errors[row], band.measured)
            readings[row, real & np.isfinite(values[row] + errors[row]) & (errors[row] >= 0)] = 0
        for key, reading in _OVERRIDES.items():
            if markers := getattr(band, key):
                _override(readings[row], values[row], errors[row], markers, reading)
    return readings


def _override(
    readings: np.ndarray,
    values: np.ndarray,
    errors: np.ndarray,
    markers: Sequence[float],
    reading: CellReading,
) -> None:
    if reading in (CellReading.ABSENT_BY_VALUE, CellReading.UNDETECTED_BY_VALUE):
        readings[among(values, markers)] = reading
        return
    marked = among(errors, markers)
    if reading != CellReading.ABSENT_BY_ERROR:
        marked &= readings != CellReading.ABSENT_BY_VALUE
    if reading == CellReading.LIMIT_BY_ERROR:
        marked &= readings != CellReading.UNDETECTED_BY_VALUE
    readings[marked] = reading


def _read_magnitudes(values: np.ndarray, errors: np.ndarray, faintest: float) -> np.ndarray:
    readings = np.zeros(len(values), np.uint8)
    readings[errors == 0] = CellReading.ABSENT_BY_ERROR
    # AllWISE and 2MASS leave the error of a limit empty; others make it negative.
    readings[~(errors >= 0)] = CellReading.LIMIT_BY_ERROR
    # Only the exact markers: the error of a very faint magnitude can really pass 99.
    readings[among(errors, NINES) | (errors >= _HUGE)] = CellReading.UNDETECTED_BY_ERROR
    readings[~((values > 0) & (values < faintest))] = CellReading.ABSENT_BY_VALUE
    # These are real magnitudes, but never with themselves as the error.
    readings[(values == errors) & among(values, SHORT_NINES)] = CellReading.ABSENT_BY_VALUE
    undetected = ((values >= faintest) & (values < 100)) | (values == np.inf)
    readings[undetected] = CellReading.UNDETECTED_BY_VALUE
    return readings


def _read_fluxes(values: np.ndarray, errors: np.ndarray) -> np.ndarray:
    readings = np.zeros(len(values), np.uint8)
    readings[~((errors > 0) & (errors < _HUGE))] = CellReading.ABSENT_BY_ERROR
    readings[(errors < 0) & (values > 0)] = CellReading.LIMIT_BY_ERROR
    readings[(values == errors) & among(errors, NINES)] = CellReading.UNDETECTED_BY_ERROR
    absent = ~(np.abs(values) < _HUGE) | among(values, NEGATIVE_NINES)
    readings[absent] = CellReading.ABSENT_BY_VALUE
    return readings


def count_markers(
    values: np.ndarray, errors: np.ndarray, readings: np.ndarray, band: BandSpec
) -> dict[tuple[Cell, str], int]:
    """How many of one band's cells were given each state, by the marker that decided it."""
    totals = np.bincount(readings, minlength=len(CellReading))
    counts = {(Cell.MEASURED, ""): int(totals[CellReading.MEASURED])}
    known = set(MARKERS).union(*(getattr(band, key) for key in _OVERRIDES))
    named = {f"{marker:g}" for marker in known} | {"inf", "-inf"}
    for reading in np.flatnonzero(totals[1:]) + 1:
        by_value = reading in (CellReading.ABSENT_BY_VALUE, CellReading.UNDETECTED_BY_VALUE)
        column = ("mag" if band.mag else "flux") if by_value else "ivar" if band.ivar else "err"
        cells = (values if by_value else errors)[readings == reading]
        for marker, count in zip(*np.unique(cells, return_counts=True), strict=True):
            text = f"{marker + 0.0:g}"
            if np.isnan(marker):
                text = "empty"
            elif text not in named:  # or a column of negative errors would list every one
                text = "negative" if marker < 0 else "too large"
            key = (Cell(STATE_OF[reading]), f"{column} {text}")
            counts[key] = counts.get(key, 0) + int(count)
    return counts

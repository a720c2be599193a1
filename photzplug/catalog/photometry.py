"""Turning a table's magnitudes and fluxes into microjansky, with a state for each cell."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from photzplug.catalog import cell_states
from photzplug.catalog.bands import Band
from photzplug.catalog.cell_states import CellReading
from photzplug.catalog.cells import Cells
from photzplug.catalog.ranges import Ranges, Screen
from photzplug.catalog.rules import ReadingRules
from photzplug.catalog.tally import Tally
from photzplug.data.markers import among, is_marker
from photzplug.data.sources import MAGS_PER_LN_FLUX, Cell


class Photometry:
    """Converts all magnitude bands at once, then all flux bands, so small chunks are cheap."""

    def __init__(
        self, names: Sequence[str], present: Mapping[str, Band], ranges: Ranges | None
    ) -> None:
        self._names = list(names)
        self._rules = ReadingRules() if ranges is None else ranges.rules
        self._present = present = {name: band.under(self._rules) for name, band in present.items()}
        self._screen = None if ranges is None else Screen(names, ranges)
        self._absent = [name for name in names if name not in present]
        self.columns = [column for band in present.values() for column in band.columns]
        magnitudes = [band for band in present.values() if band.spec.mag]
        fluxes = [band for band in present.values() if band.spec.flux]
        self._groups = [group for group in (magnitudes, fluxes) if group]

    def read(
        self, cells: Cells, tally: Tally | None, screened: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The flux, error and state of each row and band."""
        values, flux, error, state, converted = self.unscreened(cells)
        wild: np.ndarray = np.zeros(state.shape, bool)
        if screened and self._screen is not None:
            with np.errstate(all="ignore"):
                wild = self._screen.wild(values, flux, error)
        if wild.any():
            wild &= state != Cell.NOT_OBSERVED
            for name, band in self._present.items():
                if band.spec.measured:
                    place = self._names.index(name)
                    wild[:, place] &= ~among(values[:, place], band.spec.measured)
            flux[wild], error[wild], state[wild] = np.nan, np.nan, Cell.NOT_OBSERVED
        if tally is not None:
            tally.bands.update({name: {} for name in self._names})
            for name in self._absent:
                tally.count_cells(name, {(Cell.NOT_OBSERVED, "no column"): cells.n_rows})
            for read in converted:
                name = read.band.name
                tally.count_cells(name, read.counted(wild[:, self._names.index(name)]))
        return flux, error, state

    def unscreened(
        self, cells: Cells
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[_Converted]]:
        """Each cell's value in the file, flux, error and state, and how each band was read."""
        shape = (cells.n_rows, len(self._names))
        values, flux, error = (np.full(shape, np.nan) for _ in range(3))
        state = np.full(shape, Cell.NOT_OBSERVED, np.uint8)
        converted = []
        for bands in self._groups:
            places = [self._names.index(band.name) for band in bands]
            with np.errstate(all="ignore"):  # markers overflow, and are then replaced
                flux.T[places], error.T[places], state.T[places], read = _convert(
                    bands, cells, self._rules
                )
            values.T[places] = [band.values for band in read]
            converted += read
        return values, flux, error, state, converted


class _Converted(NamedTuple):
    """One band's cells as the file has them, their readings, and which have an extinction."""

    band: Band
    values: np.ndarray
    errors: np.ndarray
    readings: np.ndarray
    corrected: np.ndarray

    def counted(self, wild: np.ndarray) -> dict[tuple[Cell, str], int]:
        kept = self.corrected & ~wild
        rows = slice(None) if kept.all() else kept
        counts = cell_states.count_markers(
            self.values[rows], self.errors[rows], self.readings[rows], self.band.spec
        )
        counts[Cell.NOT_OBSERVED, "no extinction"] = int(np.count_nonzero(~self.corrected))
        counts[Cell.NOT_OBSERVED, "out of range"] = int(np.count_nonzero(wild))
        return counts


def _convert(
    bands: Sequence[Band], cells: Cells, rules: ReadingRules
) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[_Converted]]:
    values, given = np.empty((2, len(bands), cells.n_rows))
    for row, band in enumerate(bands):
        values[row] = cells.numbers(band.value, band.spec.element)
        if band.value_scale != 1:
            values[row] *= np.where(is_marker(values[row]), 1, band.value_scale)
        given[row] = cells.numbers(band.error, band.spec.element) if band.error else band.spec.err
    readings, errors = _classify(bands, values, given, rules.faintest)

    if bands[0].spec.mag:
        flux, slope = _from_magnitudes(values, bands)
        error = np.multiply(slope, errors, out=slope)
    else:
        flux, error = values.copy(), errors.copy()
    state = cell_states.STATE_OF[readings]
    if len(odd := np.flatnonzero(readings)):
        reading = readings.ravel()[odd]
        error.ravel()[odd] = _noise(bands, odd, reading, flux, errors, rules)
        flux.ravel()[odd] = np.where(state.ravel()[odd] == Cell.UPPER_LIMIT, 0.0, np.nan)
    scales = np.array([[band.scale] for band in bands])
    flux *= scales
    error *= scales

    converted = []
    for row, band in enumerate(bands):
        corrected = np.ones(cells.n_rows, bool)
        if band.dust:
            correction = band.dust_correction(cells)
            flux[row] *= correction
            error[row] *= correction
            corrected = np.isfinite(correction)
            state[row, ~corrected] = Cell.NOT_OBSERVED
        converted.append(_Converted(band, values[row], given[row], readings[row], corrected))
    return flux, error, state, converted


def _classify(
    bands: Sequence[Band], values: np.ndarray, given: np.ndarray, faintest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's reading, and its 1-sigma error in the unit of its value."""
    inverse = [row for row, band in enumerate(bands) if band.spec.ivar]
    errors = given * np.array([[band.error_scale] for band in bands])
    if inverse:
        errors[inverse] = given[inverse] ** -0.5
        # A usable inverse variance is no marker, however large; no other says "upper limit".
        usable = (errors[inverse] > 0) & (errors[inverse] < np.inf)
        given = given.copy()
        given[inverse] = np.where(usable, errors[inverse], 0)
    return cell_states.classify(values, given, [band.spec for band in bands], faintest), errors


def _from_magnitudes(
    magnitudes: np.ndarray, bands: Sequence[Band]
) -> tuple[np.ndarray, np.ndarray]:
    """Fluxes in units of magnitude 0, and their change per magnitude."""
    flux = np.exp(magnitudes * (-1 / MAGS_PER_LN_FLUX))
    slope = flux * (1 / MAGS_PER_LN_FLUX)
    for row, band in enumerate(bands):
        if band.softening:  # 2b sinh(x) and 2b cosh(x) of Lupton et al. (1999), with b e^x = flux
            mirror = band.softening**2 / flux[row]
            flux[row] -= mirror
            slope[row] += mirror / MAGS_PER_LN_FLUX
    return flux, slope


def _noise(
    bands: Sequence[Band],
    odd: np.ndarray,
    reading: np.ndarray,
    flux: np.ndarray,
    errors: np.ndarray,
    rules: ReadingRules,
) -> np.ndarray:
    """The 1-sigma noise of the cells that are not measurements, or NaN if they do not give it."""
    of_band = odd // flux.shape[1]
    sigmas = np.array([band.spec.limit_sigma or rules.sigma_of_value for band in bands])
    noise = np.where(
        reading == CellReading.LIMIT_BY_ERROR, flux.ravel()[odd] / sigmas[of_band], np.nan
    )
    undetected = np.flatnonzero(reading == CellReading.UNDETECTED_BY_VALUE)
    if len(undetected):
        limit, of_band = errors.ravel()[odd[undetected]], of_band[undetected]
        if bands[0].spec.mag:
            limit[~((limit > rules.brightest_limit) & (limit < rules.faintest))] = np.nan
            limit = np.exp(-limit / MAGS_PER_LN_FLUX)
            limit -= np.array([band.softening**2 for band in bands])[of_band] / limit
        sigmas = np.array([band.spec.limit_sigma or rules.sigma_of_error for band in bands])
        noise[undetected] = limit / sigmas[of_band]
    return np.where((noise > 0) & (noise < np.inf), noise, np.nan)

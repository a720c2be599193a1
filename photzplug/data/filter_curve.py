"""A band's response against wavelength."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from photzplug.errors import InputError

MIN_POINTS, MAX_POINTS = 3, 200_000
SHORTEST, LONGEST = 900.0, 1.5e7  # Angstrom: the pivots of real bands, from the far UV to 1.5 mm.
_NOISE = 0.02  # Measured curves dip this far under zero, as a share of their peak.
_WIDEST = 2.0  # As a share of the pivot. Gaia's G is 0.6.


@dataclass(frozen=True, eq=False)
class FilterCurve:
    """The response of a band, linear between its points and zero beyond them.

    The points may be given in any order and on any scale. A curve that makes no sense is refused
    with an `InputError`.

    Attributes:
        name: What people call it.
        wavelength: In Angstrom, increasing.
        response: The signal per photon, with a peak of 1.
        instrument: Bands with the same instrument share part of their error of calibration. If
            none is given, it is the part of the spectrum: UV, optical, near-IR, mid-IR or far-IR.
    """

    name: str
    wavelength: np.ndarray
    response: np.ndarray
    instrument: str = ""

    def __post_init__(self) -> None:
        wavelength, response = tidy(self.wavelength, self.response)
        wavelength.flags.writeable = response.flags.writeable = False
        object.__setattr__(self, "wavelength", wavelength)
        object.__setattr__(self, "response", response)
        if not SHORTEST <= self.pivot <= LONGEST:
            raise InputError(
                f"the curve lies at {self.pivot:.4g} Angstrom as read, where no band does. "
                'Give the unit of its wavelengths: unit = "Angstrom", "nm" or "um"'
            )
        if self.width > _WIDEST * self.pivot:
            raise InputError(
                f"the curve runs from {wavelength[0]:.4g} to {wavelength[-1]:.4g} Angstrom, and is "
                "too wide for a band. Its columns should be wavelength and response"
            )
        if not self.instrument:
            regions = ("UV", "optical", "near-IR", "mid-IR", "far-IR")
            region = regions[np.searchsorted([2850, 10100, 30000, 4e5], self.pivot)]
            object.__setattr__(self, "instrument", region)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FilterCurve) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    @property
    def pivot(self) -> float:
        """sqrt(integral of R lambda / integral of R / lambda), in Angstrom."""
        (a, b), (r, s) = _ends(self.wavelength), _ends(self.response)
        moment = np.sum((b - a) * (r * (2 * a + b) + s * (a + 2 * b))) / 6
        return float(np.sqrt(moment / self._signal_up_to(self.wavelength[-1:])[0]))

    @property
    def width(self) -> float:
        """The width of a top hat with the same peak and area, in Angstrom."""
        return float(np.trapezoid(self.response, self.wavelength))

    def weights(self, ln_wavelength_edges: ArrayLike) -> np.ndarray:
        """Each pixel's share of the band's AB mean, integral(f_nu R dln lambda) / integral(R ...).

        The integrals are exact, however narrow the band or coarse the pixels.

        Args:
            ln_wavelength_edges: ln of the pixels' edges in Angstrom, increasing on the last axis.

        Returns:
            A weight for each pixel. They sum to 1 if the pixels cover the curve, and else to less.
        """
        signal = self._signal_up_to(np.exp(np.asarray(ln_wavelength_edges, np.float64)))
        return np.maximum(np.diff(signal), 0) / self._signal_up_to(self.wavelength[-1:])[0]

    def _signal_up_to(self, limits: np.ndarray) -> np.ndarray:
        """The integral of R dln(lambda) from the blue end."""
        starts, steps = self.wavelength[:-1], np.diff(self.wavelength)
        slopes = np.diff(self.response) / steps

        def within(segment: np.ndarray | slice, reach: np.ndarray) -> np.ndarray:
            ln_ratio = np.log1p(reach / starts[segment])
            rise = slopes[segment] * (reach - starts[segment] * ln_ratio)
            return self.response[:-1][segment] * ln_ratio + rise

        before = np.append(0, np.cumsum(within(slice(None), steps)))
        limits = np.clip(limits, self.wavelength[0], self.wavelength[-1])
        segment = np.searchsorted(starts, limits, side="right") - 1
        return before[segment] + within(segment, limits - starts[segment])

    def _identity(self) -> tuple[str, str, bytes, bytes]:
        return self.name, self.instrument, self.wavelength.tobytes(), self.response.tobytes()


def tidy(wavelength: ArrayLike, response: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Checked copies, sorted and scaled to a peak of 1, in whatever unit they came."""
    x, y = np.array(wavelength, np.float64), np.array(response, np.float64)
    _check_points(x, y)
    if x[0] > x[-1]:
        x, y = x[::-1], y[::-1]
    order = np.argsort(x, kind="stable")
    if np.abs(np.diff(y[order])).sum() > 3 * np.abs(np.diff(y)).sum():
        raise InputError("the wavelengths start again partway: give one curve to a file")
    x, y = x[order], np.maximum(y[order], 0) / y.max()
    # A wavelength is given twice at a vertical edge.
    for repeat in np.flatnonzero(np.diff(x) == 0) + 1:
        x[repeat] = np.nextafter(x[repeat - 1], np.inf)
    return x, y


def _check_points(wavelength: np.ndarray, response: np.ndarray) -> None:
    if wavelength.ndim != 1 or wavelength.shape != response.shape:
        raise InputError(
            "a curve needs one response for each wavelength, but their shapes are "
            f"{response.shape} and {wavelength.shape}"
        )
    if not MIN_POINTS <= len(wavelength) <= MAX_POINTS:
        raise InputError(
            f"a curve needs from {MIN_POINTS} to {MAX_POINTS:,} points, but this has "
            f"{len(wavelength):,}"
        )
    if not (finite := np.isfinite(wavelength) & np.isfinite(response)).all():
        raise InputError(f"point {finite.argmin() + 1} of the curve is not a finite number")
    if _is_ordered(response) and response.min() > 0 and not _is_ordered(wavelength):
        raise InputError("the columns seem swapped: wavelength comes first, and then response")
    if wavelength.min() <= 0 or np.ptp(wavelength) == 0:
        raise InputError(
            f"the wavelengths run from {wavelength.min():g} to {wavelength.max():g}, but should "
            "be positive and span the band. Wavelength comes first, and then response"
        )
    if response.min() < -_NOISE * max(response.max(), 0):
        raise InputError(
            f"the response is {response.min():g} at {wavelength[response.argmin()]:g}, but cannot "
            "be negative. Give it on a linear scale, and remove rows that mark missing values"
        )
    if not response.any():
        raise InputError("the response is zero everywhere")


def _is_ordered(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _ends(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return values[:-1], values[1:]

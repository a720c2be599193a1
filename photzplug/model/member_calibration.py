"""Calibrating one member's widths against magnitude (Duncan et al. 2018b, section 3.3.1)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.data.pdfs import PDFs
from photzplug.data.raw import RawPz
from photzplug.metrics.figures import QQ_RANGE

LEAST_ROWS = 30
# Scores are found once for these variance factors, and interpolated while fitting.
LN_FACTORS = np.log(0.2) + 0.55 * np.arange(17)


@dataclass(frozen=True)
class MemberTuning:
    """The calibration's tuned numbers. They act only in the fit: its `lines` are all that is saved.

    They were set while developing on the samples of docs/accuracy.md, and not measured one by one.

    Attributes:
        log_score_weight: Beside the squared Q-Q distance. The prior alone has a perfect Q-Q curve
            too, and only its log score gives it away.
        least_density: Added to P(z_spec) in the log score.
        slope_penalty: On the squared ln ratio of the two alphas, over the number of rows. It is
            about the noise in the distance.
        anchor_quantiles: Of the magnitudes, where the two alphas apply.
        most_rows: In the fit of one line.
        rows_for_half: With this many rows, `shrunk` keeps half of each ln alpha.
    """

    log_score_weight: float = 0.03
    least_density: float = 0.01
    slope_penalty: float = 0.1
    anchor_quantiles: tuple[float, float] = (0.05, 0.95)
    most_rows: int = 3000
    rows_for_half: int = 100


def tabulate_scores(estimate: RawPz, prior: PDFs, z: np.ndarray) -> np.ndarray:
    """Credible levels and log scores, of shape (rows, 2, `LN_FACTORS`); NaN for absent rows."""
    table = np.empty((len(z), 2, len(LN_FACTORS)))
    for column, factor in enumerate(np.exp(LN_FACTORS)):
        pdfs = estimate.broadened(factor, prior)
        table[:, 0, column] = pdfs.credible_levels(z)
        table[:, 1, column] = -np.log(pdfs.density_at(z) + MemberTuning().least_density)
    return table


@dataclass
class MemberCalibration:
    """alpha(m) is linear between two magnitudes, and goes on rising past the fainter one.

    A Gaussian's width is multiplied by alpha; any other P(z) is raised to 1/alpha. Each row of
    `lines` is for one population: the two magnitudes, and alpha at each.
    """

    lines: np.ndarray
    gaussian: bool

    @classmethod
    def fit(
        cls,
        table: np.ndarray,
        magnitude: np.ndarray,
        groups: np.ndarray,
        n_groups: int,
        gaussian: bool,
    ) -> MemberCalibration | None:
        """From rows in random order. Groups too small for their own line share a common one."""
        usable = np.isfinite(table).all(axis=(1, 2))
        if usable.sum() < LEAST_ROWS:
            return None
        chosen = [usable & (groups == group) for group in range(n_groups)]
        own = [rows.sum() >= LEAST_ROWS for rows in chosen]
        power = 2 if gaussian else 1
        common = None if all(own) else _fit_line(table[usable], magnitude[usable], power)
        lines = [
            _fit_line(table[rows], magnitude[rows], power) if enough else common
            for rows, enough in zip(chosen, own, strict=True)
        ]
        return cls(np.array(lines), gaussian)

    def shrunk(self, n_rows: int) -> MemberCalibration:
        """Nearer to no change, the fewer the rows that it was fitted on."""
        kept = n_rows / (n_rows + MemberTuning().rows_for_half)
        return MemberCalibration(self.lines ** [1, 1, kept, kept], self.gaussian)

    def factors(self, magnitude: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """What each source's variance is multiplied by."""
        line = self.lines[0] if len(self.lines) == 1 else self.lines[groups].T
        return _alpha(magnitude, *line) ** (2 if self.gaussian else 1)


def _alpha(magnitude: np.ndarray, *line: float | np.ndarray) -> np.ndarray:
    bright, faint, at_bright, at_faint = line
    along = np.maximum((magnitude - bright) / (faint - bright), 0)
    return np.maximum(at_bright + along * (at_faint - at_bright), np.minimum(at_bright, at_faint))


def _fit_line(table: np.ndarray, magnitude: np.ndarray, power: int) -> list[float]:
    """The line that brings the Q-Q curve of each third in magnitude nearest the diagonal."""
    from scipy.optimize import minimize

    tuning = MemberTuning()
    n_rows = min(len(table), tuning.most_rows) // 3 * 3
    order = np.argsort(magnitude[:n_rows], kind="stable")
    levels, log_scores, magnitude = table[order, 0], table[order, 1].mean(axis=0), magnitude[order]
    bright, faint = np.quantile(magnitude, tuning.anchor_quantiles)
    faint = max(faint, bright + 0.1)
    uniform = (np.arange(round(QQ_RANGE * n_rows / 3)) + 0.5) / (n_rows / 3)
    starts, flat = np.arange(n_rows) * len(LN_FACTORS), levels.ravel()

    def distance(ln_alphas: np.ndarray) -> float:
        ln_factor = power * np.log(_alpha(magnitude, bright, faint, *np.exp(ln_alphas)))
        place = np.interp(ln_factor, LN_FACTORS, np.arange(len(LN_FACTORS)) * (1 - 1e-9))
        below = starts + place.astype(int)
        found = flat[below] + place % 1 * (flat[below + 1] - flat[below])
        gaps = np.sort(found.reshape(3, -1), axis=1)[:, : len(uniform)] - uniform
        slope = tuning.slope_penalty * (ln_alphas[0] - ln_alphas[1]) ** 2 / n_rows
        log_score = np.interp(ln_factor, LN_FACTORS, log_scores).mean()
        return np.mean(gaps**2) + slope + tuning.log_score_weight * log_score

    candidates = LN_FACTORS / power
    start = min(candidates[1:-1], key=lambda ln_alpha: distance(np.full(2, ln_alpha)))
    settings = {"initial_simplex": start + 0.3 * np.eye(3, 2), "xatol": 0.02, "fatol": 1e-5}
    bounds = [(candidates[0], candidates[-1])] * 2
    best = minimize(distance, [start, start], method="Nelder-Mead", bounds=bounds, options=settings)
    return [bright, faint, *np.exp(best.x)]

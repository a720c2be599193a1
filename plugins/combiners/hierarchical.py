"""Hierarchical Bayesian combination (Dahlen et al. 2013; Duncan et al. 2018a, b)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from photzplug import GALAXY, Combiner, Panel, PDFs
from photzplug._ext import hierarchical
from photzplug.toolkit import comoving_volume, qq_distance

Share = Annotated[float, Field(ge=0, le=1)]

LEAST_ROWS = 30
MOST_ROWS = 2000


@dataclass
class Hierarchical(Combiner):
    """Allows that any member may be wrong: the combination of Duncan et al. (2018b).

    P(z) is proportional to the integral over f of the product, over the n members present, of
    (f U(z) + (1 - f) P_i(z))^(1/beta), where beta = 1 + dependence (n - 1). The `dependence` is
    fitted per population if not given, and is 1 until then. `bad` chooses U.
    """

    name = "hierarchical"

    f_galaxy: tuple[Share, Share] = (0.0, 0.05)
    f_agn: tuple[Share, Share] = (0.0, 0.2)
    bad: Literal["prior", "flat", "volume"] = "prior"
    dependence: Share | None = None

    def __post_init__(self) -> None:
        if self.f_galaxy[0] > self.f_galaxy[1] or self.f_agn[0] > self.f_agn[1]:
            raise ValueError("f_galaxy and f_agn are the lower and the upper limit, in that order")
        self.dependence_: dict[str, float] = {}

    def fit(self, panel: Panel) -> None:
        several = panel.present.sum(axis=1) > 1
        for group, name in enumerate(panel.sources.populations):
            rows = np.flatnonzero(several & (panel.sources.groups == group))[:MOST_ROWS]
            if self.dependence is None and len(rows) >= LEAST_ROWS:
                self.dependence_[name] = self._fit_dependence(panel[rows])

    def combine(self, panel: Panel) -> PDFs:
        default = 1.0 if self.dependence is None else self.dependence
        names = panel.sources.populations or [GALAXY]
        return self._combine(panel, [self.dependence_.get(name, default) for name in names])

    def _fit_dependence(self, panel: Panel) -> float:
        """The least Q-Q distance on a coarse scan, refined by a parabola through its square."""
        trials, n_groups = np.linspace(0, 1, 7), len(panel.sources.populations)
        pdfs = (self._combine(panel, [trial] * n_groups) for trial in trials)
        squares = [qq_distance(p.credible_levels(panel.sources.z_spec)) ** 2 for p in pdfs]
        middle = int(np.clip(np.argmin(squares), 1, len(trials) - 2))
        near = slice(middle - 1, middle + 2)
        fine = np.linspace(trials[middle - 1], trials[middle + 1], 41)
        return float(fine[np.polyval(np.polyfit(trials[near], squares[near], 2), fine).argmin()])

    def _combine(self, panel: Panel, dependences: list[float]) -> PDFs:
        grid, counts = panel.grid, panel.present.sum(axis=1)
        names = list(panel.sources.populations) or [GALAXY]
        cases, rules = np.unique(counts * len(names) + panel.sources.groups, return_inverse=True)
        betas = np.empty(len(cases), np.float32)
        quadratures = []
        for rule, (count, group) in enumerate(zip(*np.divmod(cases, len(names)), strict=True)):
            betas[rule] = beta = 1 + dependences[group] * max(int(count) - 1, 0)
            limits = self.f_galaxy if names[group] == GALAXY else self.f_agn
            quadratures.append(_quadrature(*limits, int(count), beta))
        longest = max((len(nodes) for nodes, _ in quadratures), default=1)
        fractions, shares = np.zeros((2, len(cases), longest), np.float32)
        for rule, (nodes, weights) in enumerate(quadratures):
            fractions[rule, : len(nodes)], shares[rule, : len(nodes)] = nodes, weights
        values = np.empty((len(panel), len(grid)), np.float32)
        tables = [member.pdfs.values for member in panel.members]
        present, bad = panel.present.view(np.uint8), self._bad(panel)
        hierarchical.combine(
            tables, present, bad, rules, betas, fractions, shares, grid.weights, values
        )
        return PDFs(grid, values, counts > 0, grid.z_range)

    def _bad(self, panel: Panel) -> np.ndarray:
        if self.bad == "prior":
            return panel.prior.values
        shape = comoving_volume(panel.grid.z) if self.bad == "volume" else 1.0
        # Like the prior, it stays out of the ranges that no member speaks for.
        return PDFs.from_density(panel.grid, (panel.prior.values > 0) * np.float32(shape)).values


@lru_cache(maxsize=1024)
def _quadrature(low: float, high: float, count: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """Gauss nodes in f, and their weights.

    Where k members are zero the integrand goes as f^(k/beta), and where U is, as (1 - f)^(k/beta).
    So each half of the range has its own nodes, which crowd towards its outer end.
    """
    if low == high or count < 2:
        return np.array([(low + high) / 2]), np.ones(1)
    halves = [_half(low, min(high, 0.5), count, beta)] if low < 0.5 else []
    if high > 0.5:
        nodes, weights = _half(1 - high, 1 - max(low, 0.5), count, beta)
        halves.append((1 - nodes, weights))
    nodes, weights = np.concatenate(halves, axis=1)
    return nodes, weights / weights.sum()


def _half(low: float, high: float, count: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """The integrand is a polynomial in f if beta is 1, and else near enough to one in sqrt f."""
    power = 1 if beta == 1 else 2
    degree = power * count / beta + power - 1
    t, weights = np.polynomial.legendre.leggauss(max(int(np.ceil((degree + 1) / 2.3)), 3))
    first, last = low ** (1 / power), high ** (1 / power)
    t = np.interp(t, (-1, 1), (first, last))
    return t**power, weights * t ** (power - 1) * (last - first)

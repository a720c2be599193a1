"""Hierarchical Bayesian combination (Dahlen et al. 2013; Duncan et al. 2018a, b)."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from photzplug import GALAXY, Combiner, Panel, PDFs
from photzplug._ext import hierarchical
from photzplug.toolkit import comoving_volume, qq_distance

Share = Annotated[float, Field(ge=0, le=1)]

LEAST_ROWS = 30


@dataclass(frozen=True)
class HierarchicalTuning:
    """The numbers that the paper does not give, which are saved with the combiner.

    None was fitted to a field. The quadrature's were set to hold the integral over f to 1e-3.

    Attributes:
        unfitted_dependence: For a population with too few spectra; 1 is the most cautious.
        degree_per_node: The integrand's degree, as a polynomial, that each Gauss node serves for.
        least_nodes: In each half of the range of f.
        most_rows: Of each population, in the fit of its dependence.
        n_trials: The dependences that this fit tries, from 0 to 1.
    """

    unfitted_dependence: float = 1.0
    degree_per_node: float = 2.3
    least_nodes: int = 3
    most_rows: int = 2000
    n_trials: int = 7


@dataclass
class Hierarchical(Combiner):
    """Allows that any member may be wrong: the combination of Duncan et al. (2018b).

    P(z) is proportional to the integral over f of the product, over the n members present, of
    (f U(z) + (1 - f) P_i(z))^(1/beta), where beta = 1 + dependence (n - 1).

    Args:
        f_galaxy: The range of f, the chance that a member is wrong, for galaxies.
        f_agn: The same for every other population.
        bad: U, the P(z) of a member that is wrong: the "prior", "flat", or the comoving "volume".
        dependence: 0 for independent members, and 1 for copies of one. If it is not given, it is
            fitted for each population, to bring the HPD Q-Q curve nearest the diagonal.
    """

    name = "hierarchical"
    state_version = 2

    f_galaxy: tuple[Share, Share] = (0.0, 0.05)
    f_agn: tuple[Share, Share] = (0.0, 0.2)
    bad: Literal["prior", "flat", "volume"] = "prior"
    dependence: Share | None = None

    @classmethod
    def upgrade_state(cls, version: int, options: dict[str, Any], learned: dict[str, Any]) -> None:
        learned["tuning_"] = {"unfitted_dependence": 1.0, "degree_per_node": 2.3, "least_nodes": 3}

    @cached_property
    def _tuning(self) -> HierarchicalTuning:
        return HierarchicalTuning(**self.tuning_)

    def __post_init__(self) -> None:
        if self.f_galaxy[0] > self.f_galaxy[1] or self.f_agn[0] > self.f_agn[1]:
            raise ValueError("f_galaxy and f_agn are the lower and the upper limit, in that order")
        self.tuning_ = asdict(HierarchicalTuning())
        self.dependence_: dict[str, float] = {}

    def fit(self, panel: Panel) -> None:
        several = panel.present.sum(axis=1) > 1
        for group, name in enumerate(panel.sources.populations):
            rows = np.flatnonzero(several & (panel.sources.groups == group))[
                : self._tuning.most_rows
            ]
            if self.dependence is None and len(rows) >= LEAST_ROWS:
                self.dependence_[name] = self._fit_dependence(panel[rows])

    def combine(self, panel: Panel) -> PDFs:
        default = self._tuning.unfitted_dependence if self.dependence is None else self.dependence
        names = panel.sources.populations or [GALAXY]
        return self._combine(panel, [self.dependence_.get(name, default) for name in names])

    def _fit_dependence(self, panel: Panel) -> float:
        """The least Q-Q distance on a coarse scan, refined by a parabola through its square."""
        trials, n_groups = np.linspace(0, 1, self._tuning.n_trials), len(panel.sources.populations)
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
            quadratures.append(_quadrature(*limits, int(count), beta, self._tuning))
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
        # Like the prior, it stays out of the ranges that no member covers.
        return PDFs.from_density(panel.grid, (panel.prior.values > 0) * np.float32(shape)).values


@lru_cache(maxsize=1024)
def _quadrature(
    low: float, high: float, count: int, beta: float, tuning: HierarchicalTuning
) -> tuple[np.ndarray, np.ndarray]:
    """Gauss nodes in f, and their weights.

    Where k members are zero the integrand goes as f^(k/beta), and where U is, as (1 - f)^(k/beta).
    So each half of the range has its own nodes, which crowd towards its outer end.
    """
    if low == high or count < 2:
        return np.array([(low + high) / 2]), np.ones(1)
    halves = [_half(low, min(high, 0.5), count, beta, tuning)] if low < 0.5 else []
    if high > 0.5:
        nodes, weights = _half(1 - high, 1 - max(low, 0.5), count, beta, tuning)
        halves.append((1 - nodes, weights))
    nodes, weights = np.concatenate(halves, axis=1)
    return nodes, weights / weights.sum()


def _half(
    low: float, high: float, count: int, beta: float, tuning: HierarchicalTuning
) -> tuple[np.ndarray, np.ndarray]:
    """The integrand is a polynomial in f if beta is 1, and else near enough to one in sqrt f."""
    power = 1 if beta == 1 else 2
    degree = power * count / beta + power - 1
    n_nodes = max(int(np.ceil((degree + 1) / tuning.degree_per_node)), tuning.least_nodes)
    t, weights = np.polynomial.legendre.leggauss(n_nodes)
    first, last = low ** (1 / power), high ** (1 / power)
    t = np.interp(t, (-1, 1), (first, last))
    return t**power, weights * t ** (power - 1) * (last - first)

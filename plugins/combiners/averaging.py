"""Combiners that take a weighted mean of the members."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from photzplug import GALAXY, Combiner, ConfigError, Panel, PDFs
from photzplug.toolkit import suggest

LEAST_ROWS = 30
LEAST_DENSITY = 1e-3  # one wild miss must not rule a member out
LEAST_WEIGHT = 1e-6  # a member that is not favoured still serves when it is the only one


class _Mean(Combiner):
    @abstractmethod
    def weights(self, panel: Panel) -> np.ndarray:
        """Of shape (rows, members), on any scale."""

    def trust(self, panel: Panel) -> np.ndarray:
        return _among_present(self.weights(panel), panel.present)

    def combine(self, panel: Panel) -> PDFs:
        values = np.zeros((len(panel), len(panel.grid)), np.float32)
        for member, share in zip(
            panel.members, self.trust(panel).astype(np.float32).T, strict=True
        ):
            values += share[:, None] * member.pdfs.values
        return PDFs(panel.grid, values, panel.any_present, panel.grid.z_range).normalise()


@dataclass
class Switch(_Mean):
    """Templates for galaxies and the trained members for AGN (Brodwin et al. 2006).

    `galaxy` and `agn` name the member to use instead of the mean of that kind.
    """

    name = "switch"

    galaxy: str | None = None
    agn: str | None = None

    def weights(self, panel: Panel) -> np.ndarray:
        def favoured(name: str | None, kind: str) -> list[bool]:
            return [
                member.name == name if name else member.kind == kind for member in panel.members
            ]

        is_galaxy = panel.sources.populations.get(GALAXY, np.ones(len(panel), bool))[:, None]
        return np.where(is_galaxy, favoured(self.galaxy, "template"), favoured(self.agn, "trained"))

    def fit(self, panel: Panel) -> None:
        names = [member.name for member in panel.members]
        mixed = len({member.kind for member in panel.members}) > 1
        for name in (self.galaxy, self.agn):
            if mixed and name and name not in names:
                raise ConfigError(f"switch: there is no member {name!r}. {suggest(name, names)}")


@dataclass
class _ByCell(_Mean):
    """Weights for each population and magnitude bin, from the densities at the true redshifts."""

    magnitude_bins: Annotated[int, Field(ge=1, le=20)] = 3

    def __post_init__(self) -> None:
        self.edges_ = np.zeros(0)
        self.weights_: np.ndarray | None = None

    @abstractmethod
    def posterior(self, density: np.ndarray, present: np.ndarray) -> np.ndarray: ...

    def fit(self, panel: Panel) -> None:
        rows = panel.present.sum(axis=1) > 1
        if rows.sum() < LEAST_ROWS:
            return
        self.edges_ = np.quantile(panel.magnitude, np.linspace(0, 1, self.magnitude_bins + 1)[1:-1])
        z, cells = panel.sources.z_spec, self._cells(panel)
        density = np.column_stack([member.pdfs.density_at(z) for member in panel.members])
        density = np.nan_to_num(density) + LEAST_DENSITY
        n_cells = max(len(panel.sources.populations), 1) * self.magnitude_bins
        chosen = (rows & (cells == cell) for cell in range(n_cells))
        chosen = (own if own.sum() >= LEAST_ROWS else rows for own in chosen)
        self.weights_ = np.array([self.posterior(density[r], panel.present[r]) for r in chosen])

    def weights(self, panel: Panel) -> np.ndarray:
        return panel.present if self.weights_ is None else self.weights_[self._cells(panel)]

    def _cells(self, panel: Panel) -> np.ndarray:
        return panel.sources.groups * self.magnitude_bins + np.digitize(
            panel.magnitude, self.edges_
        )


@dataclass
class ModelAveraging(_ByCell):
    """Weighs each member by its probability of being right (Carrasco Kind & Brunner 2014)."""

    name = "bma"

    def posterior(self, density: np.ndarray, present: np.ndarray) -> np.ndarray:
        return _average(np.eye(density.shape[1]), density, present)


@dataclass
class ModelCombination(_ByCell):
    """Averages mixtures of the members by their probability (Carrasco Kind & Brunner 2014)."""

    name = "bmc"

    def posterior(self, density: np.ndarray, present: np.ndarray) -> np.ndarray:
        rng, n_members = np.random.default_rng(0), density.shape[1]
        concentration = np.ones(n_members)
        # Each round draws mixtures more tightly about the last round's mean.
        for tightness in 2.0 ** np.arange(1, 8):
            mean = _average(rng.dirichlet(concentration, 100), density, present)
            concentration = 0.3 + tightness * n_members * mean
        return mean


def _among_present(weights: np.ndarray, present: np.ndarray) -> np.ndarray:
    weights = (weights + LEAST_WEIGHT) * present
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)


def _average(candidates: np.ndarray, density: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The mean of the candidate weights, each counted by its likelihood."""
    weights = (candidates + LEAST_WEIGHT).T
    ln_likelihood = np.log((density * present) @ weights / (present @ weights)).sum(axis=0)
    odds = np.exp(ln_likelihood - ln_likelihood.max())
    return odds @ candidates / odds.sum()

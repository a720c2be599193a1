"""Combiners that take a weighted mean of the members."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from photzplug import GALAXY, Combiner, ConfigError, Panel, PDFs
from photzplug.toolkit import suggest

LEAST_ROWS = 30


@dataclass(frozen=True)
class AveragingTuning:
    """The numbers of the combiners that take a mean, which are saved with them.

    They are safeguards and the settings of a search, and no field is on record as having set them.

    Attributes:
        least_weight: Added to every weight, so that a member that is not favoured still serves
            when it is the only one.
        least_density: Added to P(z_spec), so that one wild miss does not rule a member out.
        n_rounds: Of drawing mixtures in `bmc`, each twice as tightly about the last round's mean.
        n_draws: Mixtures in each round.
        least_concentration: Of their Dirichlet distribution, for any member.
    """

    least_weight: float = 1e-6
    least_density: float = 1e-3
    n_rounds: int = 7
    n_draws: int = 100
    least_concentration: float = 0.3


class _Mean(Combiner):
    state_version = 2

    @classmethod
    def upgrade_state(cls, version: int, options: dict[str, Any], learned: dict[str, Any]) -> None:
        learned["tuning_"] = {"least_weight": 1e-6}

    @cached_property
    def _tuning(self) -> AveragingTuning:
        return AveragingTuning(**self.tuning_)

    def __post_init__(self) -> None:
        self.tuning_ = asdict(AveragingTuning())

    @abstractmethod
    def weights(self, panel: Panel) -> np.ndarray:
        """Of shape (rows, members), on any scale."""

    def trust(self, panel: Panel) -> np.ndarray:
        weights = (self.weights(panel) + self._tuning.least_weight) * panel.present
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)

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

    Args:
        galaxy: The member to use for galaxies, in place of the mean of the templates.
        agn: The member to use for every other population, in place of the mean of the trained.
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
        super().__post_init__()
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
        density = np.nan_to_num(density) + self._tuning.least_density
        n_cells = max(len(panel.sources.populations), 1) * self.magnitude_bins
        chosen = (rows & (cells == cell) for cell in range(n_cells))
        chosen = (own if own.sum() >= LEAST_ROWS else rows for own in chosen)
        self.weights_ = np.array([self.posterior(density[r], panel.present[r]) for r in chosen])

    def weights(self, panel: Panel) -> np.ndarray:
        return panel.present if self.weights_ is None else self.weights_[self._cells(panel)]

    def _average(
        self, candidates: np.ndarray, density: np.ndarray, present: np.ndarray
    ) -> np.ndarray:
        """The mean of the candidate weights, each counted by its likelihood."""
        weights = (candidates + self._tuning.least_weight).T
        ln_likelihood = np.log((density * present) @ weights / (present @ weights)).sum(axis=0)
        odds = np.exp(ln_likelihood - ln_likelihood.max())
        return odds @ candidates / odds.sum()

    def _cells(self, panel: Panel) -> np.ndarray:
        return panel.sources.groups * self.magnitude_bins + np.digitize(
            panel.magnitude, self.edges_
        )


@dataclass
class ModelAveraging(_ByCell):
    """Weighs each member by its probability of being right (Carrasco Kind & Brunner 2014).

    P(z) = sum_k w_k P_k(z), with w_k proportional to the product of P_k(z_spec) over the held-out
    sources. This is Bayesian model averaging.

    Args:
        magnitude_bins: Each population gets its own weights in this many bins of equal count.
    """

    name = "bma"

    def posterior(self, density: np.ndarray, present: np.ndarray) -> np.ndarray:
        return self._average(np.eye(density.shape[1]), density, present)


@dataclass
class ModelCombination(_ByCell):
    """Averages mixtures of the members by their probability (Carrasco Kind & Brunner 2014).

    P(z) = sum_k w_k P_k(z), where w is the mean of weights drawn from a Dirichlet distribution,
    each counted by its likelihood on the held-out sources. This is Bayesian model combination.

    Args:
        magnitude_bins: Each population gets its own weights in this many bins of equal count.
    """

    name = "bmc"

    def posterior(self, density: np.ndarray, present: np.ndarray) -> np.ndarray:
        rng, n_members = np.random.default_rng(0), density.shape[1]
        concentration, tuning = np.ones(n_members), self._tuning
        # Each round draws mixtures more tightly about the last round's mean.
        for tightness in 2.0 ** np.arange(1, tuning.n_rounds + 1):
            mean = self._average(rng.dirichlet(concentration, tuning.n_draws), density, present)
            concentration = tuning.least_concentration + tightness * n_members * mean
        return mean

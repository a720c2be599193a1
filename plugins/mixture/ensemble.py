"""Sizing, training and evaluating an ensemble of mixture networks on plain arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photzplug._ext.mixture import Network

WIDTH, DEPTH = 48, 3  # of the hidden layers
RANK = 2  # of each basis function's G
PREDICTION_BATCH, BATCH_UNIT = 112, 16  # a batch is whole units, as in ext/mixture_product.h
STEPS_BY_ROWS = {30: 140, 300: 450, 1000: 800, 2000: 1100, 10_000: 2100, 175_000: 25_000}


@dataclass(frozen=True)
class Plan:
    """The size of an ensemble and of its training.

    Nothing stops early, so every row is learned from. Small samples are held back instead, by
    weight `decay` (in e-foldings over the run), by the `jitter` of the features, and by the share
    of examples that are `dimmed`.
    """

    n_members: int
    n_bases: int
    n_steps: int
    batch: int
    rate: float
    decay: float
    jitter: float
    dimmed: float
    n_examples: int

    @classmethod
    def for_weights(cls, weights: np.ndarray, **chosen: int | None) -> Plan:
        """The plan for rows with these weights. Sizes in `chosen` that are not None are kept."""
        n = weights.sum() ** 2 / (weights**2).sum()
        n_steps = int(np.interp(n, list(STEPS_BY_ROWS), list(STEPS_BY_ROWS.values())))
        batch = 144 if n < 5000 else 240 if n < 200_000 else 496
        # Where the work allowed is short, long training gains more than many members.
        affordable = max(1e6, 200 * (n - 5000)) / (n_steps * batch)
        plan = cls(
            n_members=int(np.clip(round(affordable), 2, 5)),
            n_bases=10,
            n_steps=n_steps,
            batch=batch,
            rate=0.025 if n < 20_000 else 0.015,
            decay=float(np.clip(6000 / n, 0.7, 3)),
            jitter=2.2 / n**0.5,
            dimmed=float(np.clip(22 / n**0.5, 0.1, 0.5)),
            n_examples=int(min(max(100_000, 8 * n), 200 * n, 1_500_000)),
        )
        return replace(plan, **{key: size for key, size in chosen.items() if size is not None})


def draw_rows(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers, each as often as its weight asks, to within one."""
    total = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(total, (np.arange(size) + rng.random()) * (total[-1] / size), "right")


@dataclass(frozen=True)
class Ensemble:
    """Networks of one `shape`, each with a row of `members`, that model (y - centre) / scale."""

    shape: dict[str, Any]
    members: np.ndarray
    centre: float
    scale: float

    @classmethod
    def fit(
        cls,
        x: np.ndarray,
        y: np.ndarray,
        jitter: np.ndarray,
        min_sigma: float,
        plan: Plan,
        rng: np.random.Generator,
    ) -> Ensemble:
        """Learn from examples of equal weight. `jitter` is each feature's share of the plan's."""
        centre, scale = float(y.mean()), max(float(y.std()), min_sigma)
        x = np.ascontiguousarray(x, np.float32)
        y = ((y - centre) / scale).astype(np.float32)
        shape: dict[str, Any] = {
            "n_features": x.shape[1],
            "width": WIDTH,
            "depth": DEPTH,
            "n_bases": plan.n_bases,
            "rank": RANK,
            "min_sigma": min_sigma / scale,
        }
        network = Network(**shape, batch=plan.batch)
        noise = (plan.jitter * jitter).astype(np.float32)
        decay = plan.decay / (plan.rate * plan.n_steps)
        members = np.empty((plan.n_members, network.size), np.float32)
        for parameters in members:
            seeds = rng.integers(len(y), size=plan.n_bases)
            parameters[:] = _start(network, x[seeds], y[seeds], rng)
            rows = np.resize(rng.permutation(len(y)).astype(np.int32), plan.n_steps * plan.batch)
            network.train(parameters, x, y, rows, noise, plan.rate, decay, rng)
        return cls(shape, members, centre, scale)

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights, means and sigmas of the members' mean, each of shape (rows, bases)."""
        enough = BATCH_UNIT * (max(len(x) - 1, 0) // BATCH_UNIT + 1)
        network = Network(**self.shape, batch=min(enough, PREDICTION_BATCH))
        weights, means, sigmas = network.predict(self.members, np.ascontiguousarray(x, np.float32))
        return weights, self.centre + self.scale * means, self.scale * sigmas


def _start(network: Network, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random parameters, with a broad component and its basis function centred on each row."""
    *hidden, head, bases = (rng.standard_normal(s) / np.sqrt(s[1]) for s in network.shapes)
    n_bases, bias = len(y), len(hidden[-1])
    head *= 0.05
    head[n_bases : 2 * n_bases, bias] = y
    head[2 * n_bases :, bias] = np.log(0.5)
    bases *= 0.5
    bases[:, 0] = -(bases[:, 1:] * np.tile(x, (RANK, 1))).sum(axis=1)
    return np.concatenate([matrix.ravel() for matrix in (*hidden, head, bases)])

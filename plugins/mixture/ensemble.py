"""Sizing, training and evaluating an ensemble of mixture density networks on plain arrays."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photzplug._ext.mixture import Network
from photzplug.plugins.mixture.tuning import ByRows, MixtureTuning

PREDICTION_BATCH, BATCH_UNIT = 112, 16  # a batch is whole units, as in ext/mixture_product.h


@dataclass(frozen=True)
class Plan:
    """The size of an ensemble and of its training.

    Nothing stops early, so every row is learned from. Small samples are held back instead, by
    weight `decay` (in e-foldings over the run), by the `jitter` of the features, and by the share
    of examples that are `dimmed`.
    """

    n_networks: int
    n_components: int
    n_steps: int
    batch: int
    rate: float
    decay: float
    jitter: float
    dimmed: float
    n_examples: int

    @classmethod
    def for_weights(cls, weights: np.ndarray, tuning: MixtureTuning, **chosen: int | None) -> Plan:
        """The plan for rows with these weights. Sizes in `chosen` that are not None are kept."""
        n = weights.sum() ** 2 / (weights**2).sum()
        n_steps = int(np.interp(n, *np.transpose(tuning.steps_by_rows)))
        batch = int(_reached(tuning.batch_by_rows, n))
        # Where the work allowed is short, long training gains more than many networks.
        work = max(tuning.least_work, tuning.work_per_row * (n - tuning.small_sample))
        fewest, most = zip(
            tuning.examples_range, n * np.array(tuning.examples_per_row), strict=True
        )
        plan = cls(
            n_networks=int(np.clip(round(work / (n_steps * batch)), *tuning.networks_range)),
            n_components=tuning.n_components,
            n_steps=n_steps,
            batch=batch,
            rate=_reached(tuning.rate_by_rows, n),
            decay=float(np.clip(tuning.decay_rows / n, *tuning.decay_range)),
            jitter=tuning.jitter / n**0.5,
            dimmed=float(np.clip(tuning.dimmed / n**0.5, *tuning.dimmed_range)),
            n_examples=int(min(max(fewest), *most)),
        )
        return replace(plan, **{key: size for key, size in chosen.items() if size is not None})


def _reached(table: ByRows, n_rows: float) -> float:
    return [value for rows, value in table if rows <= n_rows][-1]


def draw_rows(weights: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Row numbers, each as often as its weight asks, to within one."""
    total = np.cumsum(weights, dtype=np.float64)
    return np.searchsorted(total, (np.arange(size) + rng.random()) * (total[-1] / size), "right")


@dataclass(frozen=True)
class Ensemble:
    """Networks of one `shape`, each with a row of `networks`, that model (y - centre) / scale."""

    shape: dict[str, Any]
    networks: np.ndarray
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
        tuning: MixtureTuning,
        rng: np.random.Generator,
    ) -> Ensemble:
        """Learn from examples of equal weight. `jitter` is each feature's share of the plan's."""
        centre, scale = float(y.mean()), max(float(y.std()), min_sigma)
        x = np.ascontiguousarray(x, np.float32)
        y = ((y - centre) / scale).astype(np.float32)
        shape: dict[str, Any] = {
            "n_features": x.shape[1],
            "width": tuning.width,
            "depth": tuning.depth,
            "n_bases": plan.n_components,
            "rank": tuning.rank,
            "min_sigma": min_sigma / scale,
        }
        network = Network(**shape, batch=plan.batch)
        noise = (plan.jitter * jitter).astype(np.float32)
        decay = plan.decay / (plan.rate * plan.n_steps)
        networks = np.empty((plan.n_networks, network.size), np.float32)
        for parameters in networks:
            seeds = rng.integers(len(y), size=plan.n_components)
            parameters[:] = _start(network, x[seeds], y[seeds], rng)
            rows = np.resize(rng.permutation(len(y)).astype(np.int32), plan.n_steps * plan.batch)
            network.train(parameters, x, y, rows, noise, plan.rate, decay, rng)
        return cls(shape, networks, centre, scale)

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The weights, means and sigmas of the networks' mean, each of shape (rows, bases)."""
        enough = BATCH_UNIT * (max(len(x) - 1, 0) // BATCH_UNIT + 1)
        network = Network(**self.shape, batch=min(enough, PREDICTION_BATCH))
        weights, means, sigmas = network.predict(self.networks, np.ascontiguousarray(x, np.float32))
        return weights, self.centre + self.scale * means, self.scale * sigmas


def _start(network: Network, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random parameters, with a broad component and its basis function centred on each row."""
    *hidden, head, bases = (rng.standard_normal(s) / np.sqrt(s[1]) for s in network.shapes)
    n_bases, bias = len(y), len(hidden[-1])
    head *= 0.05
    head[n_bases : 2 * n_bases, bias] = y
    head[2 * n_bases :, bias] = np.log(0.5)
    bases *= 0.5
    bases[:, 0] = -(bases[:, 1:] * np.tile(x, (len(bases) // n_bases, 1))).sum(axis=1)
    return np.concatenate([matrix.ravel() for matrix in (*hidden, head, bases)])

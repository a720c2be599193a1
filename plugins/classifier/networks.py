"""Small neural networks, trained by scikit-learn and kept as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug.plugins.classifier.settings import Settings


@dataclass(frozen=True)
class Networks:
    """The mean ln odds of a few multilayer perceptrons.

    Attributes:
        scaling: Each input's least and greatest value, then its mean and standard deviation.
        layers: For each network, each layer's weights and biases.
    """

    scaling: np.ndarray
    layers: list[list[list[np.ndarray]]]

    @classmethod
    def fit(
        cls, inputs: np.ndarray, truth: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> Networks:
        """Learn whether `truth` holds, from `inputs` in which NaN is unknown."""
        known = np.ma.masked_invalid(inputs)
        moments = known.min(0), known.max(0), known.mean(0), known.std(0) + 1e-3
        scaling = np.array([np.ma.filled(moment, 1) for moment in moments], np.float32)
        scaled = cls(scaling, [])._scaled(inputs)
        layers = [_train(scaled, truth, settings, rng) for _ in range(settings.n_networks)]
        return cls(scaling, layers)

    def ln_odds(self, inputs: np.ndarray) -> np.ndarray:
        scaled, total = self._scaled(inputs), np.zeros(len(inputs))
        for *hidden, (last, offset) in self.layers:
            values = scaled
            for weights, biases in hidden:
                values = values @ weights
                values += biases
                values.clip(0, np.inf, out=values)  # three times as fast as `maximum`
            total += values @ last[:, 0] + offset
        return total / len(self.layers)

    def _scaled(self, inputs: np.ndarray) -> np.ndarray:
        low, high, mean, deviation = self.scaling
        scaled = (inputs.clip(low, high) - mean) / deviation
        scaled[np.isnan(scaled)] = 0
        return np.asarray(scaled)


def _train(
    inputs: np.ndarray, truth: np.ndarray, settings: Settings, rng: np.random.Generator
) -> list[list[np.ndarray]]:
    """The weights are averaged over the second half of training, which steadies them."""
    from sklearn.neural_network import MLPClassifier

    n_rows, n_rounds = len(inputs), 10
    n_steps = np.clip(settings.epochs * n_rows / settings.batch_rows, *settings.steps)
    network = MLPClassifier(
        settings.widths,
        alpha=settings.decay_rows / n_rows,
        batch_size=settings.batch_rows,
        learning_rate_init=settings.learning_rate,
        shuffle=False,
        random_state=rng.integers(2**31),
    )
    kept = []
    for _ in range(n_rounds):
        rows = rng.integers(n_rows, size=int(n_steps / n_rounds) * settings.batch_rows)
        noise = rng.standard_normal((len(rows), inputs.shape[1]), np.float32)
        noisy = inputs[rows] + noise * np.float32(settings.jitter / np.sqrt(n_rows))
        network.partial_fit(noisy, truth[rows], classes=[False, True])
        kept.append([part.copy() for part in network.coefs_ + network.intercepts_])
    means = [np.mean(parts, axis=0) for parts in zip(*kept[n_rounds // 2 :], strict=True)]
    return [list(layer) for layer in zip(means, means[len(means) // 2 :], strict=False)]

"""Lima weights for a bright training sample against a large catalogue."""

from __future__ import annotations

import numpy as np
from timing import cost_of, row

from photzplug import Sources
from photzplug.plugins.weightings import Lima


def simulate(n_rows: int, mean_magnitude: float, rng: np.random.Generator) -> Sources:
    magnitudes = rng.normal([1, 0, -0.3], [0.5, 0, 0.2], (n_rows, 3))
    magnitudes += rng.normal(mean_magnitude, 1.2, (n_rows, 1))
    flux = 10 ** (0.4 * (23.9 - magnitudes))
    error, state = np.broadcast_to(0.01, flux.shape), np.zeros(flux.shape, np.uint8)
    no_z, excluded = np.broadcast_to(np.nan, n_rows), np.zeros(n_rows, bool)
    return Sources(np.arange(n_rows), ("g", "i", "z"), "i", flux, error, state, no_z, excluded)


def run(quick: bool) -> list[dict]:
    n_training, n_catalogue = (10_000, 200_000) if quick else (100_000, 10_000_000)
    rng = np.random.default_rng(0)
    training, catalogue = simulate(n_training, 21, rng), simulate(n_catalogue, 22.5, rng)
    seconds = cost_of(lambda: Lima().weigh(training, catalogue)).cpu
    size = f"{n_training:,} training rows against {n_catalogue:,}"
    return [row("Lima weights", size, seconds, "s", note="a magnitude and two colours")]


if __name__ == "__main__":
    from run import main

    main(["weights"])

"""How far the absence of a population flag can be trusted."""

from __future__ import annotations

import numpy as np

# Even a list that was complete in training may not be so for the catalogue being predicted.
LEAST_MISSED = 0.3
FLAGGED_WEIGHT = 2.0
N_NEIGHBOURS = 5


def completeness(
    x: np.ndarray, flags: np.ndarray, x_unlabelled: np.ndarray, flags_unlabelled: np.ndarray
) -> np.ndarray:
    """Per flag, its rate among rows without spectra over its rate among like rows with them.

    It is 1 unless the shortfall is beyond chance.
    """
    if not len(x_unlabelled):
        return np.ones(flags.shape[1])
    distances = (x * x).sum(axis=1) - 2 * x_unlabelled @ x.T
    nearest = np.argpartition(distances, N_NEIGHBOURS, axis=1)[:, :N_NEIGHBOURS]
    expected, found = flags[nearest].mean(axis=1).sum(axis=0), flags_unlabelled.sum(axis=0)
    short = expected - found > 3 * np.sqrt(expected)
    return np.where(short, found / np.maximum(expected, 1), 1.0)


def repeats(flags: np.ndarray, complete: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many times each row counts, and the chance that each flag is hidden when it does.

    A flagged row counts by the missed share without its flag. How much it counts with the flag
    biases nothing, so rare populations get more of the network's attention.
    """
    missed = np.maximum(1 - complete, LEAST_MISSED)
    times = FLAGGED_WEIGHT + missed
    return np.where(flags, times, 1).prod(axis=1), missed / times


def describe(name: str, complete: float) -> str:
    if 1 - complete <= LEAST_MISSED:
        return (
            f"The {name} flag is used, allowing for {LEAST_MISSED:.0%} of such sources to lack it."
        )
    return (
        f"The {name} flag is only {complete:.0%} as common without spectra as among like sources "
        "with them, so its absence is not taken to mean a galaxy."
    )

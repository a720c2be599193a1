"""How far the absence of a population flag can be trusted."""

from __future__ import annotations

import numpy as np

from photzplug.plugins.mixture.encoding import Encoding
from photzplug.plugins.mixture.inputs import Inputs
from photzplug.plugins.mixture.tuning import MixtureTuning

COMPARED_ROWS = 3000


def completeness(encoding: Encoding, labelled: Inputs, unlabelled: Inputs) -> np.ndarray:
    """Per flag, its rate among rows without spectra over its rate among like rows with them.

    Like rows are the nearest in magnitude and colours. Both samples must be in random order.
    The ratio is 1 unless the shortfall is beyond chance.
    """
    if not unlabelled.flags.size:
        return np.ones(labelled.flags.shape[1])
    known, unknown = labelled[:COMPARED_ROWS], unlabelled[:COMPARED_ROWS]
    x, x_unknown = (encoding.encode(part)[0][:, : part.flux.shape[1]] for part in (known, unknown))
    distances = (x * x).sum(axis=1) - 2 * x_unknown @ x.T
    k = encoding.tuning.n_neighbours
    nearest = np.argpartition(distances, k, axis=1)[:, :k]
    expected, found = known.flags[nearest].mean(axis=1).sum(axis=0), unknown.flags.sum(axis=0)
    short = expected - found > encoding.tuning.shortfall_sigmas * np.sqrt(expected)
    return np.where(short, found / np.maximum(expected, 1), 1.0)


def repeats(
    flags: np.ndarray, complete: np.ndarray, tuning: MixtureTuning
) -> tuple[np.ndarray, np.ndarray]:
    """How many times each row counts, and the chance that each flag is hidden when it does.

    A flagged row counts by the missed share without its flag. How much it counts with the flag
    biases nothing, so rare populations get more of the network's attention.
    """
    missed = np.maximum(1 - complete, tuning.least_missed)
    times = tuning.flagged_weight + missed
    return np.where(flags, times, 1).prod(axis=1), missed / times


def describe(name: str, complete: float, least_missed: float) -> str:
    if 1 - complete <= least_missed:
        return (
            f"The {name} flag is used, allowing for {least_missed:.0%} of such sources to lack it."
        )
    return (
        f"The {name} flag is only {complete:.0%} as common without spectra as among like sources "
        "with them, so its absence is not taken to mean a galaxy."
    )

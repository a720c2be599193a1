"""L-BFGS as a stream of iterates. SciPy's spends longer on a step than the kernels do."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from photzplug._ext.gpz_search import apply_inverse_hessian
from photzplug.plugins.gpz.objective import Evaluation

Function = Callable[[np.ndarray], Evaluation | None]

HISTORY = 30
MAX_TRIALS = 12
SUFFICIENT_DECREASE, SUFFICIENT_FLATTENING = 1e-4, 0.9
FLAT_GRADIENT = 1e-5


def descend(function: Function, current: Evaluation) -> Iterator[Evaluation]:
    """Ever lower points, until the gradient vanishes or not even a step along it helps."""
    steps, changes = np.empty((2, HISTORY, len(current.point)), np.float32)
    curvatures = np.empty(HISTORY)
    n_seen = 0
    while np.abs(current.gradient).max() > FLAT_GRADIENT:
        direction = -current.gradient.astype(np.float32)
        if n_seen:
            apply_inverse_hessian(steps, changes, curvatures, n_seen, direction)
        else:
            direction /= max(1, np.abs(direction).sum())
        found = _line_search(function, current, direction.astype(np.float64))
        if found is None:
            if not n_seen:
                return
            n_seen = 0
            continue
        step, change = found.point - current.point, found.gradient - current.gradient
        if (curvature := step @ change) > 1e-10 * (change @ change):
            row = n_seen % HISTORY
            steps[row], changes[row], curvatures[row] = step, change, curvature
            n_seen += 1
        current = found
        yield current


def _line_search(function: Function, start: Evaluation, direction: np.ndarray) -> Evaluation | None:
    """A point that meets the Wolfe conditions, or else the last that was low enough, if any."""
    slope = start.gradient @ direction
    if not slope < 0:
        return None
    best, short, long, length = None, 0.0, np.inf, 1.0
    for _ in range(MAX_TRIALS):
        trial = function(start.point + length * direction)
        if trial is not None and trial.loss < start.loss + SUFFICIENT_DECREASE * length * slope:
            best, short = trial, length
            if trial.gradient @ direction >= SUFFICIENT_FLATTENING * slope:
                break
        else:
            long = length
        if short:
            length = min(4 * short, (short + long) / 2)
        else:
            rise = np.inf if trial is None else trial.loss - start.loss - slope * length
            length *= np.clip(-slope * length / (2 * rise), 0.1, 0.5)  # a parabola's minimum
    return best

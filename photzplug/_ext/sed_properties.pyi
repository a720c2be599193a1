from typing import Any

from numpy import ndarray

def at_nodes(
    rows: Any,
    nodes: ndarray,
    cells: ndarray,
    ln_counts: ndarray,
    slopes: ndarray,
    marks: ndarray,
    *,
    ln_flux_step: float,
    freedom: float,
    strong: float,
    prior_floor: float,
) -> tuple[ndarray, ndarray, ndarray, ndarray]: ...

from typing import Any

from numpy import ndarray

LANES: int
STRIDE: int
DENSE_BANDS: int
MOST_BINS: int
RANKS: tuple[int, int]

def aligned(shape: tuple[int, ...]) -> ndarray: ...
def expanded(factors: ndarray) -> ndarray: ...

class Mixture:
    def __init__(
        self,
        tables: Any,
        ln_counts: ndarray,
        classes: ndarray,
        *,
        ln_flux_step: float,
        freedom: float,
        strong: float,
        prior_floor: float,
        cuts: tuple[float, float, float],
        margins: tuple[float, float, float],
    ) -> None: ...
    def posterior(
        self, rows: Any, quantiles: ndarray | None = None
    ) -> tuple[ndarray, ndarray, ndarray, ndarray]: ...
    def at_nodes(self, rows: Any, nodes: ndarray) -> ndarray: ...
    def ln_prior(self, rows: Any) -> ndarray: ...

from typing import Any

from numpy import ndarray

LANES: int
STRIDE: int
RANKS: tuple[int, int]

def aligned(shape: tuple[int, ...]) -> ndarray: ...

class Mixture:
    def __init__(
        self,
        fine: ndarray,
        coarse: ndarray,
        ln_counts: ndarray,
        classes: ndarray,
        *,
        ln_flux_step: float,
        freedom: float,
        strong: float,
        prior_floor: float,
        prior_cut: float,
        margin: float,
        may_expand: bool = True,
    ) -> None: ...
    def posterior(
        self, rows: Any, quantiles: ndarray | None = None
    ) -> tuple[ndarray, ndarray, ndarray, ndarray]: ...
    def at_nodes(self, rows: Any, nodes: ndarray) -> ndarray: ...
    def ln_prior(self, rows: Any) -> ndarray: ...

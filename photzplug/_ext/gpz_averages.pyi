from numpy import ndarray

class Averager:
    def __init__(
        self,
        forms: ndarray,
        ln_shares: ndarray,
        w: ndarray,
        v: ndarray,
        trend: ndarray,
        weights: ndarray,
        most: int,
        least_pivot: float,
        negligible: float,
    ) -> None: ...
    def average(
        self,
        x: ndarray,
        sigma: ndarray | None,
        ln_phi: ndarray,
        bounds: ndarray,
        alike: ndarray,
        out: ndarray,
    ) -> None: ...

from numpy import ndarray

class Terms:
    n_rows: int
    n_nodes: int
    n_terms: int
    def evaluate(
        self,
        w: ndarray,
        w_beyond: ndarray | None = None,
        span: tuple[int, int] | None = None,
        believed: ndarray | None = None,
    ) -> ndarray: ...
    def derivatives(
        self,
        w: ndarray,
        rows: ndarray,
        steps: ndarray,
        along: ndarray,
        span: tuple[int, int],
    ) -> tuple[ndarray, ndarray, ndarray]: ...

class EvidenceTerms(Terms):
    def __init__(
        self,
        members: list[ndarray],
        present: ndarray,
        prior: ndarray,
        doubts: ndarray,
        floors: ndarray,
        weights: ndarray,
    ) -> None: ...

class ShapeTerms(Terms):
    def __init__(self, p: ndarray, prior: ndarray, floor: float, weights: ndarray) -> None: ...

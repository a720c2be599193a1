from numpy import ndarray

def improved(
    factors: ndarray,
    n_steps: int,
    own: ndarray,
    response: ndarray,
    spread: ndarray | None = None,
    common: ndarray | None = None,
    triangles: ndarray | None = None,
) -> ndarray: ...

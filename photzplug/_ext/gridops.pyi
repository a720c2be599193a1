from numpy import ndarray

class Axis:
    def __init__(self, nodes: ndarray) -> None: ...

def empty(n_rows: int, n: int) -> ndarray: ...
def adopt(p: ndarray, weights: ndarray, out: ndarray, present: ndarray) -> int: ...
def peaks(p: ndarray) -> ndarray: ...
def weigh(p: ndarray, prior: ndarray) -> None: ...
def normalise(p: ndarray, weights: ndarray, present: ndarray) -> None: ...
def carry(
    values: ndarray,
    is_log: bool,
    rows: ndarray,
    power: ndarray | None,
    matrix: tuple[ndarray, ndarray, ndarray] | None,
    prior: ndarray | None,
    weights: ndarray,
    out: ndarray,
) -> ndarray: ...
def mixture(
    weights: ndarray,
    means: ndarray,
    sigmas: ndarray,
    axis: Axis,
    jacobian: ndarray,
    node_weights: ndarray,
    out: ndarray,
) -> ndarray: ...

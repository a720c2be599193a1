from numpy import ndarray

def overlap(a: ndarray, b: ndarray, weights: ndarray) -> ndarray: ...
def any_disagrees(
    members: list[ndarray], present: ndarray, nodes: ndarray, n: int, least: float
) -> ndarray: ...
def complete(
    members: list[ndarray],
    present: ndarray,
    cuts: ndarray,
    covers: ndarray,
    weights: ndarray,
    prior: ndarray,
) -> None: ...

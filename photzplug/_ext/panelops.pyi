from numpy import ndarray

def overlap(a: ndarray, b: ndarray, weights: ndarray) -> ndarray: ...
def agreement(a: ndarray, b: ndarray, weights: ndarray) -> ndarray: ...
def complete(
    members: list[ndarray],
    present: ndarray,
    cuts: ndarray,
    covers: ndarray,
    weights: ndarray,
    prior: ndarray,
) -> None: ...

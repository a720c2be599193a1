from numpy import ndarray

def combine(
    members: list[ndarray],
    present: ndarray,
    bad: ndarray,
    rules: ndarray,
    betas: ndarray,
    fractions: ndarray,
    shares: ndarray,
    weights: ndarray,
    out: ndarray,
) -> None: ...

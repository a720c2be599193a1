from numpy import ndarray

def apply_inverse_hessian(
    steps: ndarray, changes: ndarray, curvatures: ndarray, n_seen: int, vector: ndarray
) -> None: ...

import numpy as np

def from_histograms(
    density: np.ndarray, bins: np.ndarray, cells: np.ndarray, shares: np.ndarray, out: np.ndarray
) -> None: ...
def from_quantiles(
    levels: np.ndarray, redshifts: np.ndarray, edges: np.ndarray, out: np.ndarray
) -> None: ...

from numpy import ndarray

BLOCK_ROWS: int

def scratch(n_lines: int, item_size: int) -> ndarray: ...
def log_values(x: ndarray, coefficients: ndarray, out: ndarray) -> None: ...
def forward(
    x: ndarray,
    sigma: ndarray | None,
    pattern: ndarray,
    coefficients: ndarray,
    v: ndarray,
    b: float,
    y: ndarray,
    weights: ndarray,
    phi: ndarray,
    precision: ndarray,
    gram: ndarray,
) -> float: ...
def backward(
    x: ndarray,
    sigma: ndarray | None,
    pattern: ndarray,
    coefficients: ndarray,
    readout: ndarray,
    y: ndarray,
    weights: ndarray,
    phi: ndarray,
    precision: ndarray,
    moments: ndarray,
) -> ndarray: ...
def deviance(
    x: ndarray,
    sigma: ndarray | None,
    pattern: ndarray,
    coefficients: ndarray,
    readout: ndarray,
    b: float,
    y: ndarray,
    weights: ndarray,
) -> float: ...
def predict(
    features: ndarray,
    offset: ndarray,
    inverse_scale: ndarray,
    projection: ndarray,
    coefficients: ndarray,
    readout: ndarray,
    y0: float,
    b: float,
    out: ndarray,
) -> None: ...

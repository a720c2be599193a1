import numpy as np

class Network:
    shapes: list[tuple[int, int]]
    size: int
    def __init__(
        self,
        n_features: int,
        width: int,
        depth: int,
        n_bases: int,
        rank: int,
        min_sigma: float,
        batch: int,
    ) -> None: ...
    def loss(
        self, parameters: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> tuple[float, np.ndarray]: ...
    def train(
        self,
        parameters: np.ndarray,
        x: np.ndarray,
        y: np.ndarray,
        rows: np.ndarray,
        jitter: np.ndarray,
        rate: float,
        decay: float,
        rng: np.random.Generator,
    ) -> None: ...
    def predict(self, members: np.ndarray, x: np.ndarray) -> np.ndarray: ...

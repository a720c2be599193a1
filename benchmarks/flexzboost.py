"""FlexZBoost, through RAIL's own stages and with their defaults (the `benchmark` extra)."""

from __future__ import annotations

import contextlib
import io
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from photzplug import Grid, PDFs


class FlexZBoost:
    """Magnitudes have shape (rows, bands), with NaN where a band has none."""

    def __init__(self, reference: int, z_max: float = 3.0) -> None:
        self.reference, self.z_max = reference, z_max

    def fit(self, magnitudes: np.ndarray, z: np.ndarray) -> FlexZBoost:
        from rail.estimation.algos.flexzboost import FlexZBoostInformer

        bands = [f"band{i}" for i in range(magnitudes.shape[1])]
        limits = np.nanquantile(magnitudes, 0.995, axis=0).tolist()
        self._settings = {
            **{"bands": bands, "err_bands": [f"{band}_err" for band in bands]},
            **{"mag_limits": dict(zip(bands, limits, strict=True)), "nondetect_val": np.nan},
            **{"ref_band": bands[self.reference], "hdf5_groupname": ""},
            **{"zmin": 0.0, "zmax": self.z_max, "nzbins": 301},
        }
        with _quietly():
            stage = FlexZBoostInformer.make_stage(
                name="inform", output_mode="return", **self._settings
            )
            self._model = stage.inform(self._table(magnitudes) | {"redshift": z}).data
        return self

    def estimate(self, magnitudes: np.ndarray) -> Any:
        """The qp ensemble, as RAIL gives it."""
        from rail.estimation.algos.flexzboost import FlexZBoostEstimator

        with _quietly():
            stage = FlexZBoostEstimator.make_stage(
                name="estimate", model=self._model, output_mode="return", **self._settings
            )
            return stage.estimate(self._table(magnitudes)).data

    def predict(self, magnitudes: np.ndarray) -> PDFs:
        grid = Grid(np.linspace(0, self.z_max, 301))
        return PDFs.from_density(grid, np.maximum(self.estimate(magnitudes).pdf(grid.z), 0))

    def _table(self, magnitudes: np.ndarray) -> dict[str, np.ndarray]:
        values = dict(zip(self._settings["bands"], magnitudes.T.copy(), strict=True))
        return values | {name: np.ones(len(magnitudes)) for name in self._settings["err_bands"]}


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """RAIL's stages print and write files where they run, and FlexCode would start processes."""
    from joblib import parallel_config

    with (
        parallel_config(backend="sequential"),
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        yield

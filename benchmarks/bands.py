"""What `predict` costs with 100 bands against 10, on the same sources, from file to file."""

from __future__ import annotations

import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from astropy.table import Table
from timing import cost_of, row

import photzplug
from photzplug import FilterCurve, Job
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.parameters import Parameters
from photzplug.plugins.sed.passbands import Passbands
from photzplug.plugins.sed.photometry import Noise
from photzplug.plugins.sed.population import SHIPPED, Population
from photzplug.plugins.sed.projection import Projection
from photzplug.plugins.sed.settings import Settings

MIDDLE = 45
N_SPECTRA = 2000
MEMBERS = {"`sed` and `mixture`": ("sed", "mixture"), "`mixture`": ("mixture",)}


def broad_bands(n_bands: int) -> dict[str, FilterCurve]:
    """From 0.35 to 4.5 um."""
    return {
        f"b{pivot:.0f}": FilterCurve(f"b{pivot:.0f}", pivot * np.linspace(0.9, 1.1, 3), np.ones(3))
        for pivot in np.geomspace(3500, 45_000, n_bands)
    }


FILTERS = broad_bands(100)


def plain_model(filters: dict[str, FilterCurve], reference: int) -> SedModel:
    """The shipped population in these bands, with no calibration."""
    population, settings = Population.load(SHIPPED), Settings()
    projection = Projection(population, Passbands.build(filters, population, settings))
    parameters, noise = Parameters.initial(projection, settings), np.zeros((3, len(filters)))
    return SedModel(projection, parameters, reference, Noise(*noise), settings)


def simulate(n_rows: int) -> Table:
    """The SED model's own sources at z < 3, with 7 to 45 sigma in the middle band."""
    model, rng = plain_model(FILTERS, MIDDLE), np.random.default_rng(0)
    n_components, n_nodes, _ = model.projection.ln_flux.shape
    nodes = rng.integers(10, np.searchsorted(model.grid.z, 3), size=n_rows)
    ln_flux = model.tables.cells(rng.integers(n_components, size=n_rows) * n_nodes + nodes)[0]
    flux = np.exp(ln_flux - ln_flux[:, [MIDDLE]] + rng.uniform(2, 3.8, (n_rows, 1)))
    z = model.grid.z[nodes] + rng.uniform(-0.003, 0.003, n_rows)
    table = Table({"id": np.arange(n_rows), "z_spec": z})
    table["z_spec"][N_SPECTRA:] = -99
    for band, values in zip(FILTERS, flux.T, strict=True):
        table[f"{band}_err"] = error = np.hypot(rng.uniform(0.8, 1.2, n_rows), 0.02 * values)
        table[band] = values + error * rng.standard_normal(n_rows)
    return table


def fitted(table: Table, every: int, members: tuple[str, ...]) -> photzplug.Model:
    bands = {
        band: {"flux": band, "err": f"{band}_err", "unit": "uJy"}
        | ({"filter": FILTERS[band]} if "sed" in members else {})
        for band in list(FILTERS)[MIDDLE % every :: every]
    }
    settings = {"id": "id", "z_spec": "z_spec", "reference_band": list(FILTERS)[MIDDLE]}
    return photzplug.fit(settings, catalog=table[: 2 * N_SPECTRA], bands=bands)


def run(quick: bool) -> list[dict]:
    table, rows = simulate(10_000 if quick else 100_000), []
    with tempfile.TemporaryDirectory() as folder:
        catalog, out = Path(folder, "catalog.parquet"), Path(folder, "out")
        table.write(catalog)
        for label, members in MEMBERS.items():
            rates = []
            for every in (10, 1):
                work = partial(Job(out, workers=1).predict, fitted(table, every, members), catalog)
                rates.append(len(table) / cost_of(work, 2, partial(shutil.rmtree, out)).cpu)
            work, note = f"`Job.predict` with {label}, 10 bands", "peer: the same with 100 bands"
            rows.append(row(work, len(table), rates[0], "rows/s", rates[1], note))
    return rows


if __name__ == "__main__":
    from run import main

    main(["bands"])

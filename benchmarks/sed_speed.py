"""The SED model's set-up and rate, beside eazy-py's on the same sources and filter curves.

eazy-py needs its templates: set EAZYCODE to a clone of its eazy-photoz repository.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
import tomllib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from accuracy_fields import FIELDS
from astropy.table import Table
from bands import broad_bands, plain_model
from timing import cost_of, row

import photzplug
from photzplug import Sources
from photzplug.inputs.joined_catalog import Partition

WITH_PEER = ("hdfn", "stripe82", "atlas")
TIMED_CELLS = 300_000
PEER_ROWS = 1000
BAND_COUNTS = (5, 10, 20, 40, 100)
MOCK_ROWS = 4000


def sed_alone(field: str) -> tuple[dict, Table]:
    """The field's settings with no spectra and no other member, and its catalogue."""
    settings = tomllib.loads((FIELDS / field / "filters.toml").read_text())
    settings = {key: settings[key] for key in ("reference_band", "bands")}
    settings["estimators"] = {"sed": "sed"}
    return settings, Table.read(FIELDS / field / "catalog.fits")


def eazy_py_rate(sources: Sources, reference_band: str) -> float | None:
    """Rows a second with its 12 standard templates on 208 nodes, set-up and best fits aside."""
    if not (find_spec("eazy") and "EAZYCODE" in os.environ):
        return None
    from eazy.photoz import PhotoZ

    catalog = Table({"id": np.arange(len(sources)), "z_spec": np.full(len(sources), -1.0)})
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("templates").symlink_to(Path(os.environ["EAZYCODE"], "templates"))
        with Path("FILTER.RES").open("w") as curves:
            for i, band in enumerate(sources.bands):
                catalog[f"F{i + 1}"] = np.nan_to_num(sources.flux[:, i], nan=-99)
                catalog[f"E{i + 1}"] = np.nan_to_num(sources.error[:, i], nan=-99)
                curve = sources.filters[band]
                print(len(curve.wavelength), band, "lambda_c=", curve.pivot, file=curves)
                for n, point in enumerate(zip(curve.wavelength, curve.response, strict=True), 1):
                    print(n, *point, file=curves)
        catalog.write("catalog.fits")
        Path("translate").write_text("id id\n")
        settings = {
            "CATALOG_FILE": "catalog.fits",
            "FILTERS_RES": "FILTER.RES",
            "TEMP_ERR_FILE": "templates/TEMPLATE_ERROR.eazy_v1.0",
            "PRIOR_FILTER": sources.bands.index(reference_band) + 1,
            "PRIOR_ABZP": 23.9,
            "N_MIN_COLORS": 3,
            "Z_MAX": 7.0,
        }
        peer = PhotoZ(translate_file="translate", params=settings, n_proc=-1)
        cost = cost_of(lambda: peer.fit_catalog(n_proc=0, verbose=False, get_best_fit=False))
    return len(sources) / cost.cpu


def time_field(field: str) -> list[dict]:
    settings, table = sed_alone(field)
    models = []
    with contextlib.chdir(FIELDS / field):
        set_up = cost_of(lambda: models.append(photzplug.fit(settings, catalog=table, workers=1)))
    (model,), n_bands = models, len(settings["bands"])
    many = table[np.random.default_rng(0).integers(len(table), size=TIMED_CELLS // n_bands)]
    sources, _ = Partition("", many).open(model.reading()).read(0, len(many))
    estimator = model.final_chain.estimators["sed"]
    alone = len(many) / cost_of(lambda: estimator.predict(sources), 3).cpu
    whole = len(many) / cost_of(lambda: model.predict(many), 3).cpu
    peer = eazy_py_rate(sources[:PEER_ROWS], sources.reference_band) if field in WITH_PEER else None
    note = f"{field}, {n_bands} bands"
    return [
        row("`fit` with `sed` alone and no spectra", len(table), set_up.cpu, "s", note=note),
        row("`sed`'s P(z), against eazy-py", len(many), alone, "rows/s", peer, note),
        row("`Model.predict` with `sed` alone", len(many), whole, "rows/s", peer, note),
    ]


def time_bands(n_bands: int) -> dict:
    """The posterior of the model's own sources, in broad bands, which all have the same nodes.

    The bands span 0.35 to 4.5 um. The sources have z < 3 and 10 sigma in the middle band.
    """
    middle, rng = n_bands // 2, np.random.default_rng(0)
    model = plain_model(broad_bands(n_bands), middle)
    n_components, n_nodes, _ = model.projection.ln_flux.shape
    nodes = rng.integers(np.searchsorted(model.grid.z, 3), size=MOCK_ROWS)
    ln_flux = model.tables.cells(rng.integers(n_components, size=MOCK_ROWS) * n_nodes + nodes)[0]
    flux = np.exp(ln_flux - ln_flux[:, [middle]]) + rng.normal(0, 0.1, ln_flux.shape)
    rows = model.rows(flux.astype(np.float32), np.full(flux.shape, 0.1, np.float32))
    rate = MOCK_ROWS / cost_of(lambda: model.posterior(rows), 3).cpu
    return row(
        "`sed`'s posterior at equal nodes", MOCK_ROWS, rate, "rows/s", note=f"{n_bands} bands"
    )


def run(quick: bool) -> list[dict]:
    fields = ["hdfn"] if quick else [*WITH_PEER, "jwst", "zfourge"]
    rows = [found for field in fields if FIELDS.exists() for found in time_field(field)]
    return rows + [time_bands(n_bands) for n_bands in BAND_COUNTS[: 2 if quick else None]]

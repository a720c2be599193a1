"""Simulated inputs for each kind of plugin."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from photzplug.contracts import ClassTraining, Survey, Training
from photzplug.data.filter_curve import FilterCurve
from photzplug.data.forms import Gaussians
from photzplug.data.grid import Grid
from photzplug.data.panel import Member, MemberKind, Panel
from photzplug.data.pdfs import PDFs
from photzplug.data.resampling import thinned
from photzplug.data.sources import GALAXY, Cell, Sources
from photzplug.demo.spectra import BANDS
from photzplug.demo.survey import simulate

GRID = thinned(Grid.uniform(0, 7, 0.02), 0.0201)  # uneven, as the working grid is
MEMBERS: dict[str, MemberKind] = {"a": "template", "b": "template", "c": "trained"}


def example_sources(n_rows: int = 500) -> Sources:
    """Simulated sources, all with a `z_spec`, in u, g, r, i, z and ch1 to ch4, as top hats.

    Args:
        n_rows: How many.

    Returns:
        The sources, whose columns are `ra`, `dec`, `radio_flux` and `is_quasar`.
    """
    field = simulate(n_rows)
    state = np.where(np.isnan(field.flux), Cell.NOT_OBSERVED, Cell.MEASURED).astype(np.uint8)
    columns = {name: field.catalog[name] for name in ("ra", "dec", "radio_flux", "is_quasar")}
    sources = replace(
        Sources.from_ids(field.catalog["id"]),
        bands=tuple(BANDS),
        reference_band="i",
        flux=field.flux,
        error=field.error,
        state=state,
        filters={
            band: FilterCurve(band, 1e4 * np.repeat(edges, 2), np.array([0, 1, 1, 0]))
            for band, edges in BANDS.items()
        },
    )
    populations = {"agn": columns["is_quasar"], GALAXY: ~columns["is_quasar"]}
    return replace(sources, z_spec=field.z_true, columns=columns, populations=populations)


def with_awkward_rows(sources: Sources) -> Sources:
    """The first rows become: unobserved, all limits, limits of unknown depth, negative, bright."""
    flux, error, state = sources.flux.copy(), sources.error.copy(), sources.state.copy()
    flux[:5] = np.array([np.nan, 0, 0, -1, 1e6])[:, None]
    error[:5] = np.array([np.nan, 1, np.nan, 1, 1e3])[:, None]
    state[:5] = Cell.MEASURED
    state[0], state[1:3] = Cell.NOT_OBSERVED, Cell.UPPER_LIMIT
    return replace(sources, flux=flux, error=error, state=state)


def survey(sources: Sources) -> Survey:
    return Survey(sources.without_spectra(), GRID, np.random.default_rng(0))


def training(sources: Sources, unlabelled: Sources) -> Training:
    rng, rows = np.random.default_rng(0), np.arange(len(sources))
    weights = rng.uniform(0.5, 1.5, len(sources))
    weights *= len(weights) / (weights.sum() or 1)
    return Training(sources, weights, rows % 9 == 8, unlabelled.without_spectra(), rng, GRID)


def class_estimates(sources: Sources) -> np.ndarray:
    """Made-up probabilities, which rest only on each row's own brightness."""
    phase = np.nan_to_num(sources.magnitude())[:, None] + 2 * np.arange(3)
    odds = np.exp(2 * np.sin(phase), dtype=np.float32)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def class_training(sources: Sources, n_labels: int) -> ClassTraining:
    """Labels are drawn from `class_estimates`. Every fifth row has none; others say "no star"."""
    rng, estimated, rows = (
        np.random.default_rng(0),
        class_estimates(sources),
        np.arange(len(sources)),
    )
    truth = (rng.random((len(rows), 1)) > estimated.cumsum(axis=1)[:, :2]).sum(axis=1)
    possible = truth[:, None] == np.arange(3)
    possible[(truth > 0) & (rows % 5 == 1), 1:] = True
    possible[(rows % 5 == 0) | (rows > n_labels)] = True
    sources = replace(sources, z_spec=np.where(possible[:, 0], np.nan, sources.z_spec))
    return ClassTraining(sources, estimated, possible, np.ones(len(rows)), rng)


def panel(sources: Sources) -> Panel:
    """Members that are noisy, sometimes wrong and sometimes absent. Row 0 has none."""
    rng, z, members = np.random.default_rng(0), sources.z_spec, []
    for name, kind in MEMBERS.items():
        sigma = rng.uniform(0.02, 0.1, len(z)) * (1 + z)
        mean = np.where(rng.random(len(z)) < 0.1, rng.permutation(z), rng.normal(z, sigma))
        mean[rng.random(len(z)) < 0.2], mean[:1] = np.nan, np.nan
        members.append(Member(name, kind, Gaussians(mean, sigma).on(GRID)))
    prior = PDFs.from_density(GRID, np.tile((GRID.z + 0.01) * np.exp(-GRID.z), (len(z), 1)))
    magnitude = np.nan_to_num(sources.magnitude(), nan=24.0)
    return Panel(sources, members, prior, magnitude, rng.uniform(0, 1.5, len(z)))

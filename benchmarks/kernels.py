"""The hierarchical combination beside vectorised NumPy, and the other steps on the grid."""

from __future__ import annotations

from functools import partial

import numpy as np
from timing import cost_of, row

from photzplug import Grid, Member, Mixture, Panel, PDFs, Sources
from photzplug.plugins.combiners.hierarchical import Hierarchical
from photzplug.plugins.combiners.pool import Pool

GRID = Grid.uniform()
N_MEMBERS = 7
F_RANGE = (0.0, 0.2)


def mixtures(n_rows: int, n_parts: int, rng: np.random.Generator) -> Mixture:
    shape = (n_rows, n_parts)
    weights = rng.dirichlet(np.ones(n_parts), n_rows)
    return Mixture(weights, rng.uniform(0.2, 1.5, shape), rng.uniform(0.02, 0.3, shape))


def simulate(n_rows: int) -> Panel:
    rng, flat = np.random.default_rng(0), np.zeros(n_rows)
    members = [
        Member(str(i), "template", mixtures(n_rows, 2, rng).on(GRID)) for i in range(N_MEMBERS)
    ]
    prior = PDFs.from_density(GRID, np.tile((0.1 + GRID.z) * np.exp(-GRID.z), (n_rows, 1)))
    return Panel(Sources.from_ids(np.arange(n_rows)), members, prior, flat, flat)


def with_numpy(panel: Panel, beta: float, n_nodes: int) -> np.ndarray:
    """In float32, with Gauss nodes in f, in blocks that fit the cache."""
    nodes, weights = np.polynomial.legendre.leggauss(n_nodes)
    fractions, out = np.interp(nodes, (-1, 1), F_RANGE).tolist(), np.zeros_like(panel.prior.values)
    for start in range(0, len(panel), 64):
        rows = slice(start, start + 64)
        p = np.stack([member.pdfs.values[rows] for member in panel.members])
        for f, weight in zip(fractions, weights.tolist(), strict=True):
            ln_product = np.log(f * panel.prior.values[rows] + (1 - f) * p).sum(axis=0)
            out[rows] += weight * np.exp(ln_product / beta)
    return out / (out @ GRID.weights)[:, None]


def combination(panel: Panel, beta: float, repeats: int) -> dict:
    combiner = Hierarchical(f_galaxy=F_RANGE, dependence=(beta - 1) / (N_MEMBERS - 1))
    few = panel[:64]
    exact = with_numpy(few, beta, 200)

    def error(values: np.ndarray) -> float:
        return float((abs(values - exact) @ GRID.weights).max() / 2)

    ours = len(panel) / cost_of(partial(combiner.combine, panel), 3 * repeats).cpu
    peer = len(panel) / cost_of(partial(with_numpy, panel, beta, 8), repeats).cpu
    note = (
        f"peer: NumPy, float32, 8 Gauss nodes; total variation from the integral "
        f"{error(combiner.combine(few).values):.0e}, peer's {error(with_numpy(few, beta, 8)):.0e}"
    )
    work = f"Hierarchical combination, {N_MEMBERS} members, beta {beta:g}"
    return row(work, len(panel), ours, "rows/s", peer, note)


def run(quick: bool) -> list[dict]:
    panel, repeats = simulate(1000), 1 if quick else 5
    rows = [combination(panel, beta, repeats) for beta in (1, 2.2, 7)]
    pdfs, rng = panel.members[0].pdfs, np.random.default_rng(1)
    own = Grid(np.expm1(np.linspace(0, np.log(8), 209)))
    likelihoods = PDFs.from_ln_likelihood(own, -(((own.z - rng.random((1000, 1))) / 0.1) ** 2))
    room = np.empty_like(pdfs.values)
    steps = {
        "Copying a row, the limit for any step": partial(np.copyto, room, pdfs.values),
        "NumPy's exp of a row, for scale": partial(np.exp, pdfs.values, out=room),
        "Likelihood on 209 nodes to posterior": partial(
            likelihoods.resampled, GRID, 0.5, panel.prior
        ),
        "Ten Gaussians to the grid": partial(mixtures(1000, 10, rng).on, GRID),
        "Tempering": partial(pdfs.temper, 0.5),
        f"Pooling {N_MEMBERS} members": partial(Pool().combine, panel),
        "Peaks, median and interval": pdfs.summarise,
        "79 quantiles": partial(pdfs.quantiles, np.linspace(0, 1, 79)),
    }
    for work, step in steps.items():
        microseconds = 1e6 * cost_of(step, 4 * repeats).cpu / len(panel)
        rows.append(row(work, len(panel), microseconds, "µs a row", note=f"{len(GRID)} nodes"))
    return rows


if __name__ == "__main__":
    from run import main

    main(["kernels"])

"""GPz beside RAIL's GPz on DC2, in CPU time on one thread. It needs the `benchmark` extra."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from typing import Any, NamedTuple

import dc2
import numpy as np
from rail.estimation.algos._gpz_util import GP
from scipy.linalg.blas import sgemm
from support import twin
from threadpoolctl import threadpool_limits
from timing import cost_of, row

from photzplug import Sources
from photzplug.metrics import figures as metrics
from photzplug.plugins.gpz import GPzRegressor
from photzplug.plugins.gpz.estimator import GPz
from photzplug.plugins.gpz.model import GPzModel
from photzplug.plugins.gpz.objective import Objective
from photzplug.plugins.gpz.parameters import Layout, Parameters

Row = dict[str, Any]

FULL_FIT, PATIENCE = 200, 100  # RAIL's defaults
CHUNK_ROWS = 8500  # about what `photzplug predict` gives a member at once
GPZPP_EVALUATION_MS = 330  # GPz++ 1.0.0: VC, 25 bases, 7,669 rows, six noisy magnitudes


class Problem(NamedTuple):
    features: np.ndarray
    z: np.ndarray
    held_out: np.ndarray


def run(quick: bool) -> list[Row]:
    training, test = dc2.load("training"), dc2.load("validation")
    small, large = problem(training, len(training.z)), problem(training, 100_000)
    with threadpool_limits(1):
        whole_fit, ours, peer = train_both(small, test, 25, 20 if quick else FULL_FIT)
        rows = [whole_fit, prediction(ours, peer, test)]
        if not quick:
            for rows_used, n_basis, n_iter in (small, 100, 20), (large, 25, 15), (large, 100, 8):
                rows.append(train_both(rows_used, test, n_basis, n_iter)[0])
        for n_basis in (25,) if quick else (25, 100):
            for errors in "features", "noise":
                rows += missing_bands(training, test, n_basis, errors)
        return [*rows, *many_bands(), *uncertain_inputs(training, small), *arithmetic(small)]


def problem(sample: dc2.Sample, n_rows: int) -> Problem:
    """Rows beyond the sample's own are copies with slightly shifted magnitudes."""
    rng, rows = np.random.default_rng(0), np.arange(n_rows) % len(sample.z)
    held_out = np.ones(len(sample.z), bool)
    held_out[rng.permutation(len(held_out))[: round(0.75 * len(held_out))]] = False
    features = sample.gpz_features()[rows]
    copies = features[len(sample.z) :, : len(dc2.BANDS)]
    copies += rng.normal(0, 0.01, copies.shape)
    return Problem(features, sample.z[rows], held_out[rows])


def train_both(
    data: Problem, test: dc2.Sample, n_basis: int, max_iter: int
) -> tuple[Row, GPzRegressor, GP]:
    """Whole fits, set-up included, per iteration."""
    ours = GPzRegressor(n_basis, "VC", max_iter=max_iter, patience=PATIENCE)
    our_time = cost_of(lambda: ours.fit(data.features, data.z, validation=data.held_out), 2).cpu
    peer = GP(n_basis, method="VC", joint=True, heteroscedastic=True, decorrelate=True, seed=87)
    split = {"training": ~data.held_out, "validation": data.held_out}
    with redirect_stdout(StringIO()):
        start = time.process_time()
        peer.train(data.features, data.z[:, None], maxIter=max_iter, maxAttempts=PATIENCE, **split)
        peer_time = time.process_time() - start
    features, peer_iter = test.gpz_features(), peer.iter - 1
    note = (
        f"{'whole fits' if max_iter == FULL_FIT else 'only the start of a fit, set-up included'}: "
        f"{ours.n_iter_} iterations, sigma_NMAD {scatter(ours.predict(features), test.z):.4f}; "
        f"RAIL's GPz {peer_iter}, {scatter(peer.predict(features)[0][:, 0], test.z):.4f}"
    )
    our_ms, peer_ms = 1e3 * our_time / ours.n_iter_, 1e3 * peer_time / peer_iter
    size = f"{len(data.z):,} rows, {n_basis} bases"
    return row("GPz training, VC", size, our_ms, "ms/iteration", peer_ms, note), ours, peer


def prediction(ours: GPzRegressor, peer: GP, test: dc2.Sample) -> Row:
    features = test.gpz_features()
    our_rate, peer_rate = (
        len(features) / cost_of(lambda: ours.predict(features, return_std=True), 10).cpu,
        len(features) / cost_of(lambda: peer.predict(features), 10).cpu,
    )
    size = f"{len(features):,} rows, 25 bases"
    return row(
        "GPz prediction with variance", size, our_rate, "rows/s", peer_rate, "against RAIL's GPz"
    )


def missing_bands(
    training: dc2.Sample, test: dc2.Sample, n_basis: int, errors: str
) -> Iterator[Row]:
    """Rows that all lack a band or more, against the same rows whole, by one trained model."""
    noisy, rng = errors == "noise", np.random.default_rng(0)
    member = GPz(n_basis, max_iter=30 if noisy else 100, errors=errors, missing="marginalise")
    member.fit(twin.training_of(sources_of(training, np.arange(4000), False)))
    bare = GPzRegressor()
    bare.model_, bare.n_features_in_ = GPzModel(**member.model_), len(member.model_["offset"])
    rows = np.flatnonzero(test.detected.all(axis=1))[: 1000 if noisy else CHUNK_ROWS]
    scattered = rng.random((len(rows), len(dc2.BANDS))) < 0.2
    scattered[np.arange(len(rows)), rng.integers(len(dc2.BANDS), size=len(rows))] = True

    def seconds(lacking: np.ndarray | bool) -> np.ndarray:
        sources = sources_of(test, rows, lacking)
        features, sigma = member._inputs(sources)
        calls = (
            lambda: member.predict(replace(sources)),  # a copy, without the magnitudes worked out
            lambda: bare.predict(features, return_std=True, errors=sigma),
        )
        return np.array([cost_of(call, 2 if noisy else 7).cpu for call in calls])

    whole = seconds(False)
    cases = {
        "no u": np.array(dc2.BANDS) == "u",
        f"{len(np.unique(scattered, axis=0))} patterns of missing bands": scattered,
    }
    for name, lacking in cases.items():
        ways = "as a member", "GPzRegressor"
        for way, cost, full in zip(ways, seconds(lacking), whole, strict=True):
            yield row(
                f"GPz prediction, {name}, {way}",
                f"{len(rows):,} rows, {n_basis} bases, errors as {errors}",
                len(rows) / cost, "rows/s", len(rows) / full,
                f"the peer is the same rows with every band; {cost / full:.1f} times their cost",
            )  # fmt: skip


def sources_of(sample: dc2.Sample, rows: np.ndarray, lacking: np.ndarray | bool) -> Sources:
    magnitudes = np.where(
        sample.detected[rows] & ~np.array(lacking), sample.magnitudes[rows], np.nan
    )
    return twin.sources_of(magnitudes, sample.errors[rows], dc2.BANDS, sample.z[rows])


def many_bands() -> Iterator[Row]:
    """A full shape has a term for each pair of features, and a diagonal one for each feature."""

    def rate(kind: str, n_bands: int) -> float:
        features = np.random.default_rng(0).normal(size=(CHUNK_ROWS, 2 * n_bands))
        gp = GPzRegressor(25, kind, max_iter=2).fit(features[:500], features[:500, 0] ** 2)
        return len(features) / cost_of(lambda: gp.predict(features, return_std=True), 5).cpu

    for kind in "VC", "VD":
        many, few = rate(kind, 100), rate(kind, 10)
        yield row(
            f"GPz prediction, {kind}, 100 bands", f"{CHUNK_ROWS:,} rows, 25 bases", many, "rows/s",
            few, f"the peer is 10 bands; {few / many:.0f} times their cost",
        )  # fmt: skip


def uncertain_inputs(sample: dc2.Sample, data: Problem) -> Iterator[Row]:
    magnitudes = data.features[~data.held_out, : len(dc2.BANDS)]
    errors = np.where(sample.detected, sample.errors, 1)[~data.held_out] / magnitudes.std(axis=0)
    x = standardised(magnitudes)
    gappy = np.where(np.random.default_rng(0).random(x.shape) < 0.05, np.nan, x)
    cases = {
        "input noise": (x, errors),
        "5% of magnitudes missing": (gappy, None),
        "input noise and 5% missing": (gappy, errors),
    }
    for name, (inputs, sigma) in cases.items():
        seconds = evaluation_time(inputs, sigma, data.z[~data.held_out], 25, np.float64)
        yield row(
            f"GPz loss and gradient, {name}", f"{len(x):,} rows, 25 bases, 6 bands",
            1e3 * seconds, "ms", GPZPP_EVALUATION_MS,
            "GPz++ was not run: its figure, for input noise alone, is quoted",
        )  # fmt: skip


def arithmetic(data: Problem) -> Iterator[Row]:
    """How near an evaluation comes to the rate of a large single-precision matrix product."""
    matrix = np.ones((1500, 1500), np.float32, order="F")
    limit = 2e-9 * len(matrix) ** 3 / cost_of(lambda: sgemm(1, matrix, matrix), 3).cpu
    x = standardised(data.features[~data.held_out])
    n, d = x.shape
    for m in 25, 100:
        single, double = 2 * n * m * ((d + 1) * (d + 2) + m + 2), n * (m + 1) * (m + 2)
        seconds = evaluation_time(x, None, data.z[~data.held_out], m, np.float32)
        share = 1e-9 * (single + 2 * double) / seconds / limit
        yield row(
            "GPz loss and gradient, arithmetic", f"{n:,} rows, {m} bases",
            1e-9 * (single + double) / seconds, "GFLOP/s", limit,
            f"the peer is sgemm, the machine's limit; {share:.0%} of it, counting double-precision "
            "operations twice; only matrix products are counted",
        )  # fmt: skip


def evaluation_time(
    x: np.ndarray, sigma: np.ndarray | None, z: np.ndarray, m: int, dtype: type
) -> float:
    d, zeros = x.shape[1], np.zeros(m)
    layout, shapes = Layout("VC", m, d, True), np.tile(0.3 * np.eye(d), (m, 1, 1))
    centres = np.random.default_rng(0).normal(size=(m, d))
    point = layout.pack(Parameters(centres, shapes, zeros, 0.0, zeros, zeros))
    objective = Objective(layout, x, sigma, z, np.ones(len(z)), np.eye(d + 1), dtype=dtype)
    assert objective(point) is not None
    return cost_of(lambda: objective(point), 10).cpu


def standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def scatter(estimate: np.ndarray, z: np.ndarray) -> float:
    return metrics.sigma_nmad(metrics.scaled_errors(estimate, z))


if __name__ == "__main__":
    from run import main

    main(["gpz"])

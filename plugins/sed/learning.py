"""Learning the SEDs from sources with spectra, in one survey or in several at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from photzplug.plugins.sed import bands, prior
from photzplug.plugins.sed.matches import Fits, Matches
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Photometry
from photzplug.plugins.sed.population import QUASAR

MIN_REDSHIFT = 0.002  # nearer things are stars


@dataclass(frozen=True, eq=False)
class Spectra:
    """Photometry with known u = ln(1 + z), and each row's population and weight."""

    photometry: Photometry
    u: np.ndarray
    groups: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, model: SedModel, sources, rng: np.random.Generator, weight: float = 1.0) -> Spectra:
        """The usable rows: no stars, nothing beyond the grid, and at most `max_spectra`."""
        (flux, error), z = model.read(sources), sources.z_spec
        usable = (z > MIN_REDSHIFT) & (z <= model.grid.z[-1]) & ~sources.excluded
        usable &= np.count_nonzero(error, axis=1) > 1
        rows = rng.permutation(np.flatnonzero(usable))[: model.settings.max_spectra]
        weights = np.full(len(rows), weight)
        return cls((flux[rows], error[rows]), np.log1p(z[rows]), sources.groups[rows], weights)

    def match(self, model: SedModel) -> Matches:
        matches = Matches.at(model, model.rows(*self.photometry), self.u, self.groups)
        matches.share[:] *= self.weights[matches.row]
        return matches


def learn(
    model: SedModel, spectra: Spectra, survey: Photometry, rng: np.random.Generator
) -> SedModel:
    """A self-calibrated model, improved by the survey's own spectra."""
    if not len(spectra.u):
        return model
    start = model
    for _ in range(2):
        matches = spectra.match(model)
        for step in range(model.settings.steps):
            (model,) = improve([model], [start], [spectra], [matches], spreads=step > 0)
    for _ in range(2):
        model = model.changed(keep_tables=True, **_reweigh(model, spectra, survey, rng))
    return model


def _reweigh(
    model: SedModel, spectra: Spectra, survey: Photometry, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Spectra are a biased sample, so they never outweigh the draws from the whole survey."""
    drawn, known = Matches.drawn(model, model.rows(*survey), rng), spectra.match(model)
    known.share[:] *= min(1, max(len(drawn.row), 1) / len(spectra.u))
    known.row[:] += len(drawn.row)
    both = Matches(*map(np.concatenate, zip(vars(drawn).values(), vars(known).values())))
    rows = model.rows(*map(np.concatenate, zip(survey, spectra.photometry, strict=True)))
    return prior.reweigh(model, rows, both)


def improve(
    models: Sequence[SedModel],
    starts: Sequence[SedModel],
    samples: Sequence[Spectra],
    matches: Sequence[Matches],
    spreads: bool,
) -> list[SedModel]:
    """One EM step for surveys that share their rest-frame SEDs, shrunk toward `starts`.

    A component's unknowns are its shift, its evolution, and an offset in every band of every
    survey. With `spreads`, the covariances and the bands' scatter are learned too.
    """
    n_components, n_rest = models[0].parameters.shift.shape
    edges = np.cumsum([2 * n_rest, *(len(model.parameters.offsets) for model in models)])
    curvature = np.zeros((n_components, edges[-1], edges[-1]))
    gradient = np.zeros((n_components, edges[-1]))
    excess, counts = np.zeros((n_components, n_rest, n_rest)), np.zeros(n_components)
    changes: list[dict[str, np.ndarray]] = []
    for i, (model, sample) in enumerate(zip(models, samples, strict=True)):
        fits = list(matches[i].fits(model, model.rows(*sample.photometry)))
        mine = np.r_[: edges[0], edges[i] : edges[i + 1]]
        for fit in fits:
            k = fit.component
            terms = _derivatives(fit, model.projection.population.lever(k, fit.u))
            curvature[k][np.ix_(mine, mine)] += terms[0]
            gradient[k, mine] += terms[1]
            excess[k] += terms[2]
            counts[k] += fit.share.sum()
        changes.append(bands.fit_scatter(model, fits, starts[i].parameters) if spreads else {})

    moved = _unknowns(models) - _unknowns(starts)
    common, own = _solve(starts, curvature, gradient + np.einsum("kij,kj->ki", curvature, moved))
    rest = (_unknowns(starts) + common + own).astype(np.float32)
    shared = {"shift": rest[:, :n_rest], "evolution": rest[:, n_rest : 2 * n_rest]}
    if spreads:
        shared["covariance"] = _covariances(models[0], starts[0], excess, counts)
    for i, start in enumerate(starts):
        mine = slice(edges[i], edges[i + 1])
        changes[i]["offsets"] = start.parameters.offsets + common[0, mine]
        changes[i]["band_shift"] = (start.parameters.band_shift + own[:, mine]).astype(np.float32)
    return [m.changed(**shared, **change) for m, change in zip(models, changes, strict=True)]


def _unknowns(models: Sequence[SedModel]) -> np.ndarray:
    first = models[0].parameters
    offsets = [model.parameters.band_shift + model.parameters.offsets for model in models]
    return np.hstack([first.shift, first.evolution, *offsets])


def _derivatives(fit: Fits, lever: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The curvature and gradient of ln L in the unknowns, and twice its gradient in covariance."""
    n_rest = fit.response.shape[2]
    weighted = fit.precision.astype(np.float32) @ fit.response
    weights = [fit.weight, fit.weight * lever, fit.weight * lever**2, fit.share]
    moments = np.tensordot(np.array(weights, "f4"), fit.response.swapaxes(1, 2) @ weighted, 1)
    cross = np.hstack(np.tensordot(np.array(weights[:2], "f4"), weighted, 1))
    rest = np.block([[moments[0], moments[1]], [moments[1], moments[2]]])
    curvature = np.block([[rest, cross.T], [cross, np.tensordot(fit.weight, fit.precision, 1)]])
    score = (fit.pull[:, None].astype(np.float32) @ fit.response).reshape(-1, n_rest)
    gradient = np.r_[weights[0] @ score, weights[1] @ score, fit.weight @ fit.pull]
    return curvature, gradient, (score.T * fit.weight) @ score - moments[3]


def _solve(
    starts: Sequence[SedModel], curvature: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The exact mode under Gaussian priors: what each component shares, and what is its own.

    All components share the offsets. Quasars share one rest-frame correction, and the rest another.
    """
    first = starts[0]
    settings, population = first.settings, first.projection.population
    n_rest, n_unknowns = first.parameters.shift.shape[1], gradient.shape[1]
    shapes = block_diag(np.zeros([population.axes.shape[1]] * 2), population.shape_covariance)
    offsets = [settings.offset_refit**2 * bands.offset_covariance(start) for start in starts]
    common_prior = block_diag(*[settings.shared_shift**2 * shapes] * 4, *offsets)

    n_common = len(common_prior)
    common_curvature, common_gradient = np.zeros((n_common, n_common)), np.zeros(n_common)
    reduced = []
    for k, kind in enumerate(population.classes):
        spread = first.parameters.covariance[k]
        scatters = [s.parameters.band_covariance(s.projection, kind, settings) for s in starts]
        own_prior = block_diag(
            settings.own_shift**2 * spread,
            settings.own_evolution**2 * spread,
            *(settings.own_shift**2 * scatter for scatter in scatters),
        )
        # What the data say of the common part, once the component's own is marginalised.
        marginal = np.linalg.solve(
            np.eye(n_unknowns) + curvature[k] @ own_prior, np.c_[curvature[k], gradient[k]]
        )
        places = np.r_[np.arange(2 * n_rest) + 2 * n_rest * (kind == QUASAR), 4 * n_rest : n_common]
        common_curvature[np.ix_(places, places)] += marginal[:, :-1]
        common_gradient[places] += marginal[:, -1]
        reduced.append((places, own_prior, marginal))
    system = np.eye(n_common) + common_curvature @ common_prior
    common = common_prior @ np.linalg.solve(system, common_gradient)
    own = [spread @ (m[:, -1] - m[:, :-1] @ common[places]) for places, spread, m in reduced]
    return np.array([common[places] for places, *_ in reduced]), np.array(own)


def _covariances(
    model: SedModel, start: SedModel, excess: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """An EM step, shrunk toward the start plus the change that the component's class shares."""
    now, before = model.parameters.covariance.astype(float), start.parameters.covariance
    population, rows = model.projection.population, model.settings.covariance_rows
    n = counts[:, None, None]
    found = n * now + now @ excess @ now
    target, shapes = before.astype(float), slice(population.axes.shape[1], None)
    for members in (population.classes == QUASAR, population.classes != QUASAR):
        pooled = (found - n * before)[members].sum(axis=0) / (n[members].sum() + rows)
        target[members, shapes, shapes] += pooled[shapes, shapes]
    values, vectors = np.linalg.eigh((found + rows * target) / (n + rows))
    return np.asarray(vectors * values.clip(1e-6)[:, None] @ vectors.swapaxes(1, 2), np.float32)

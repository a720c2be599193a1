"""Learning the SEDs from sources with spectra, in one survey or in several at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from photzplug import Sources
from photzplug.plugins.sed import bands, prior
from photzplug.plugins.sed.matches import Fits, Matches
from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.photometry import Photometry
from photzplug.plugins.sed.population import QUASAR

MIN_REDSHIFT = 0.002  # nearer things are stars


@dataclass(frozen=True, eq=False)
class Spectra:
    """Photometry with known u = ln(1 + z), and the number of each row's population."""

    photometry: Photometry
    u: np.ndarray
    groups: np.ndarray

    @classmethod
    def of(cls, model: SedModel, sources: Sources, rng: np.random.Generator) -> Spectra:
        """The usable rows: no stars, nothing beyond the grid, and at most `max_spectra`."""
        z = sources.z_spec
        known = np.flatnonzero((z > MIN_REDSHIFT) & (z <= model.grid.z[-1]) & ~sources.excluded)
        sources = sources[rng.permutation(known)[: model.settings.max_spectra]]
        flux, error = model.read(sources)
        rows = np.count_nonzero(error, axis=1) > 1
        return cls((flux[rows], error[rows]), np.log1p(sources.z_spec[rows]), sources.groups[rows])

    def match(self, model: SedModel) -> Matches:
        return Matches.at(model, model.rows(*self.photometry), self.u, self.groups)


def learn(
    model: SedModel, spectra: Spectra, survey: Photometry, rng: np.random.Generator
) -> SedModel:
    """A self-calibrated model, improved by the survey's own spectra."""
    if not len(spectra.u):
        return model
    start = model
    for _ in range(model.settings.steps):
        (model,) = improve([model], [start], [spectra], [spectra.match(model)], spreads=True)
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
    both = Matches(
        *map(np.concatenate, zip(vars(drawn).values(), vars(known).values(), strict=True))
    )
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
    fits = [
        list(found.fits(model, model.rows(*sample.photometry)))
        for model, sample, found in zip(models, samples, matches, strict=True)
    ]
    sums = _Sums.of(models, fits)
    changes = [
        bands.fit_scatter(model, mine, start.parameters) if spreads else {}
        for model, mine, start in zip(models, fits, starts, strict=True)
    ]
    moved = np.einsum("kij,kj->ki", sums.curvature, _unknowns(models) - _unknowns(starts))
    common, own, _ = _solve(starts, sums.curvature, sums.gradient + moved)
    n_rest = models[0].parameters.shift.shape[1]
    rest = (_unknowns(starts) + common + own).astype(np.float32)
    shared = {"shift": rest[:, :n_rest], "evolution": rest[:, n_rest : 2 * n_rest]}
    if spreads:
        shared["covariance"] = _covariances(models[0], starts[0], sums.excess, sums.counts)
    for i, start in enumerate(starts):
        mine = slice(*sums.edges[i : i + 2])
        changes[i]["offsets"] = start.parameters.offsets + common[0, mine]
        changes[i]["band_shift"] = (start.parameters.band_shift + own[:, mine]).astype(np.float32)
    return [
        m.changed(keep_tables=False, **shared, **c) for m, c in zip(models, changes, strict=True)
    ]


def offset_errors(model: SedModel, fits: list[Fits]) -> np.ndarray:
    """Of the offsets relative to the standard bands, allowing for errors in the rest-frame SEDs."""
    sums, standard = _Sums.of([model], [fits]), model.standard_bands
    afresh = replace(model, settings=replace(model.settings, offset_refit=1.0))
    covariance = _solve([afresh], sums.curvature, sums.gradient)[2]
    relative = np.eye(len(standard)) - standard / standard.sum()
    return np.sqrt(np.diag(relative @ covariance @ relative.T).clip(0))


@dataclass(frozen=True, eq=False)
class _Sums:
    """`_derivatives` and the rows behind them, by component. `edges` part the surveys' bands."""

    edges: np.ndarray
    curvature: np.ndarray
    gradient: np.ndarray
    excess: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, models: Sequence[SedModel], fits: Sequence[list[Fits]]) -> _Sums:
        n, n_rest = models[0].parameters.shift.shape
        edges = np.cumsum([2 * n_rest, *(len(model.parameters.offsets) for model in models)])
        shapes = (n, edges[-1], edges[-1]), (n, edges[-1]), (n, n_rest, n_rest), n
        sums = cls(edges, *map(np.zeros, shapes))
        for i, model in enumerate(models):
            mine = np.r_[: edges[0], edges[i] : edges[i + 1]]
            for fit in fits[i]:
                k = fit.component
                terms = _derivatives(fit, model.projection.population.lever(k, fit.u))
                sums.curvature[k][np.ix_(mine, mine)] += terms[0]
                sums.gradient[k, mine] += terms[1]
                sums.excess[k] += terms[2]
                sums.counts[k] += fit.share.sum()
        return sums


def _unknowns(models: Sequence[SedModel]) -> np.ndarray:
    first = models[0].parameters
    offsets = [model.parameters.band_shift + model.parameters.offsets for model in models]
    return np.hstack([first.shift, first.evolution, *offsets])


def _parts(n_rest: int) -> tuple[slice, slice, slice]:
    """Where the unknowns have the shift, the evolution and the offsets."""
    return slice(n_rest), slice(n_rest, 2 * n_rest), slice(2 * n_rest, None)


def _derivatives(fit: Fits, lever: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The curvature and gradient of ln L in the unknowns, and twice its gradient in covariance."""
    (n, n_bands, n_rest), weight = fit.response.shape, fit.weight
    weighted = fit.precision.astype(np.float32) @ fit.response
    weights = np.array([weight, weight * lever, weight * lever**2, fit.share], np.float32)
    products = (fit.response.swapaxes(1, 2) @ weighted).reshape(n, -1)
    moments = (weights @ products).reshape(4, n_rest, n_rest)
    shift, evolution, offsets = _parts(n_rest)
    curvature = np.empty([2 * n_rest + n_bands] * 2)
    curvature[shift, shift], curvature[evolution, evolution] = moments[0], moments[2]
    curvature[shift, evolution] = curvature[evolution, shift] = moments[1]
    cross = (weights[:2] @ weighted.reshape(n, -1)).reshape(2, n_bands, n_rest)
    curvature[offsets, shift], curvature[offsets, evolution] = cross
    curvature[: 2 * n_rest, offsets] = curvature[offsets, : 2 * n_rest].T
    curvature[offsets, offsets] = (weight @ fit.precision.reshape(n, -1)).reshape(n_bands, -1)
    score = (fit.pull[:, None].astype(np.float32) @ fit.response).reshape(-1, n_rest)
    gradient = np.concatenate([*(weights[:2] @ score), weight @ fit.pull])
    return curvature, gradient, (score.T * weights[0]) @ score - moments[3]


def _solve(
    starts: Sequence[SedModel], curvature: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What each component shares, what is its own, and the offsets' covariance: exact solutions.

    All components share the offsets. Quasars share one rest-frame correction, and the rest another.
    """
    first = starts[0]
    settings, population = first.settings, first.projection.population
    n_rest, n_unknowns = first.parameters.shift.shape[1], gradient.shape[1]
    shapes = scipy.linalg.block_diag(
        np.zeros([population.axes.shape[1]] * 2), population.shape_covariance
    )
    offsets = [settings.offset_refit**2 * bands.offset_covariance(start) for start in starts]
    common_prior = scipy.linalg.block_diag(*[settings.shared_shift**2 * shapes] * 4, *offsets)

    n_common = len(common_prior)
    common_curvature, common_gradient = np.zeros((n_common, n_common)), np.zeros(n_common)
    reduced = []
    shift, evolution, of_bands = _parts(n_rest)
    scatters = {
        kind: scipy.linalg.block_diag(
            *(s.parameters.band_covariance(s.projection, kind, settings) for s in starts)
        )
        for kind in np.unique(population.classes)
    }
    for k, kind in enumerate(population.classes):
        spread, own_prior = first.parameters.covariance[k], np.zeros((n_unknowns, n_unknowns))
        own_prior[shift, shift] = settings.own_shift**2 * spread
        own_prior[evolution, evolution] = settings.own_evolution**2 * spread
        own_prior[of_bands, of_bands] = settings.own_shift**2 * scatters[kind]
        # What the data say of the common part, once the component's own is marginalised.
        marginal = np.linalg.solve(
            np.eye(n_unknowns) + curvature[k] @ own_prior, np.c_[curvature[k], gradient[k]]
        )
        places = np.r_[np.arange(2 * n_rest) + 2 * n_rest * (kind == QUASAR), 4 * n_rest : n_common]
        common_curvature[np.ix_(places, places)] += marginal[:, :-1]
        common_gradient[places] += marginal[:, -1]
        reduced.append((places, own_prior, marginal))
    system = np.eye(n_common) + common_curvature @ common_prior
    covariance = common_prior @ np.linalg.inv(system)
    common = covariance @ common_gradient
    own = [spread @ (m[:, -1] - m[:, :-1] @ common[places]) for places, spread, m in reduced]
    shared = [common[places] for places, *_ in reduced]
    return np.array(shared), np.array(own), covariance[4 * n_rest :, 4 * n_rest :]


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

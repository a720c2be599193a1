"""The estimator plugin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from photzplug import GALAXY, Cell, Estimator, Mixture, Sources, TooFewRowsError, Training
from photzplug.plugins.mixture import flags
from photzplug.plugins.mixture.columns import Column
from photzplug.plugins.mixture.ensemble import Ensemble, Plan, draw_rows
from photzplug.plugins.mixture.inputs import Inputs
from photzplug.plugins.mixture.photometry import Photometry
from photzplug.plugins.mixture.scaling import Scaling

MIN_ROWS = 30
MIN_EXAMPLES = 10  # of a band or a flag, for it to be used
MIN_SIGMA = 0.002  # in ln(1 + z), as is the margin
RANGE_MARGIN = 0.05
LEAST_SPREAD = 0.02  # in magnitudes
ERROR_SCALE = 0.5
FLAG_SCALE = 2.0
SAMPLE_ROWS = 20_000
COMPARED_ROWS = 4000, 2000  # with spectra and without
BLOCK_ROWS = 4096


@dataclass
class MixtureEstimator(Estimator):
    """Multi-peaked P(z) from an ensemble of mixtures on GPz's basis functions."""

    name: ClassVar[str] = "mixture"
    bands: tuple[str, ...] | None = None
    features: tuple[str, ...] = ()
    n_members: Annotated[int, Field(ge=1, le=64)] | None = None
    n_bases: Annotated[int, Field(ge=1, le=64)] | None = None
    n_steps: Annotated[int, Field(ge=1, le=200_000)] | None = None

    def required_columns(self) -> tuple[str, ...]:
        return self.features

    def fit(self, training: Training) -> None:
        rng = training.rng
        usable = (training.weights > 0) & self._has_photometry(training.sources)
        sources, weights = training.sources[usable], training.weights[usable]
        if len(sources) < MIN_ROWS:
            raise TooFewRowsError(
                f"the mixture estimator needs {MIN_ROWS} rows with a redshift and photometry, "
                f"but has {len(sources)}"
            )
        self.notes_: list[str] = []
        self._choose_inputs(sources)
        inputs = self._read(sources)
        self._fit_encoding(inputs, sources.reference_band, rng)
        missed = self._judge_flags(inputs, training.unlabelled, rng)

        plan = Plan.for_weights(
            weights, n_members=self.n_members, n_bases=self.n_bases, n_steps=self.n_steps
        )
        # A flagged row counts in full with its flag, and by the missed share again without it.
        rows = draw_rows(weights * (1 + inputs.flags * missed).prod(axis=1), plan.n_examples, rng)
        x = np.concatenate(
            [
                self._encode(inputs[block].degraded(missed / (1 + missed), rng))
                for block in np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS))
            ]
        )
        y = np.log1p(sources.z_spec)
        jitter = np.arange(x.shape[1]) < 2 * len(self.bands_)
        self.ensemble_ = vars(Ensemble.fit(x, y[rows], jitter, MIN_SIGMA, plan, rng))
        low, high = np.expm1([y.min() - RANGE_MARGIN, y.max() + RANGE_MARGIN]).tolist()
        self.z_range_ = [max(low, 0.0), high]

    def predict(self, sources: Sources) -> Mixture:
        x = self._encode(self._read(sources))
        weights, means, sigmas = Ensemble(**self.ensemble_).predict(x)
        weights[~self._has_photometry(sources)] = 0
        low, high = self.z_range_
        return Mixture(weights, means, sigmas, log1p=True, z_range=(low, high))

    def _has_photometry(self, sources: Sources) -> np.ndarray:
        bands = sources.band_indices(self.bands or sources.bands)
        return np.asarray((sources.state[:, bands] != Cell.NOT_OBSERVED).any(axis=1))

    def _choose_inputs(self, sources: Sources) -> None:
        offered = list(dict.fromkeys(self.bands or sources.bands))
        counts = (sources.state[:, sources.band_indices(offered)] == Cell.MEASURED).sum(axis=0)
        self.bands_ = [b for b, n in zip(offered, counts, strict=True) if n >= MIN_EXAMPLES]
        if not self.bands_:
            raise TooFewRowsError(f"no band is measured in {MIN_EXAMPLES} rows with a redshift")
        if unused := [band for band in offered if band not in self.bands_]:
            self.notes_.append(f"Too few training rows are measured in {', '.join(unused)} to use.")

        self.flags_: list[str] = []
        for name, mask in sources.populations.items():
            if name == GALAXY or mask.all():
                continue
            if mask.sum() >= MIN_EXAMPLES:
                self.flags_.append(name)
            else:
                self.notes_.append(f"Too few training rows have the {name} flag to use it.")
        self.columns_ = [vars(Column.fit(name, sources)) for name in self.features]

    def _read(self, sources: Sources) -> Inputs:
        bands = sources.band_indices(self.bands_)
        flagged = np.zeros((len(sources), len(self.flags_)), bool)
        for i, name in enumerate(self.flags_):
            flagged[:, i] = sources.populations.get(name, False)
        columns = [Column(**state).encode(sources) for state in self.columns_]
        flux, error = (np.asarray(a[:, bands], np.float64) for a in (sources.flux, sources.error))
        return Inputs(flux, error, flagged, columns)

    def _fit_encoding(self, inputs: Inputs, band: str | None, rng: np.random.Generator) -> None:
        sample = inputs[_sample_every_band(inputs.flux, rng)]
        reference = self.bands_.index(band) if band in self.bands_ else 0
        photometry = Photometry.fit(sample.flux, sample.error, reference)
        self.photometry_ = vars(photometry)
        features = photometry.features(sample.flux, sample.error)
        self.scaling_ = vars(Scaling.fit(features, LEAST_SPREAD))

    def _encode(self, inputs: Inputs) -> np.ndarray:
        features = Photometry(**self.photometry_).features(inputs.flux, inputs.error)
        x = Scaling(**self.scaling_).apply(features)
        x[:, len(self.bands_) :] *= ERROR_SCALE
        parts = [x, np.isnan(inputs.flux), FLAG_SCALE * inputs.flags, *inputs.columns]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def _judge_flags(
        self, inputs: Inputs, unlabelled: Sources, rng: np.random.Generator
    ) -> np.ndarray:
        """The share of each flag's population that is taken to lack the flag."""
        if not self.flags_:
            return np.empty(0)
        complete = np.ones(len(self.flags_))
        if len(unlabelled):
            others = self._read(unlabelled[self._has_photometry(unlabelled)])
            known, unknown = (
                part[rng.permutation(len(part))[:size]]
                for part, size in zip((inputs, others), COMPARED_ROWS, strict=True)
            )
            x, x_unknown = (self._encode(part)[:, : len(self.bands_)] for part in (known, unknown))
            complete = flags.completeness(x, known.flags, x_unknown, unknown.flags)
        self.notes_ += map(flags.describe, self.flags_, complete)
        return flags.missed_share(complete)


def _sample_every_band(flux: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A bounded sample of rows in which even a rarely observed band appears."""
    order = rng.permutation(len(flux))
    firsts = [order[np.isfinite(band[order])][:MIN_ROWS] for band in flux.T]
    return np.unique(np.concatenate([order[:SAMPLE_ROWS], *firsts]))

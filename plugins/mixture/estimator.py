"""The estimator plugin."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from photzplug import GALAXY, Cell, Estimator, Mixture, Sources, TooFewRowsError, Training
from photzplug.plugins.mixture import flags
from photzplug.plugins.mixture.columns import Column
from photzplug.plugins.mixture.encoding import Encoding
from photzplug.plugins.mixture.ensemble import Ensemble, Plan, draw_rows
from photzplug.plugins.mixture.inputs import Depth, Inputs

MIN_ROWS = 30
MIN_EXAMPLES = 10  # of a band or a flag, for it to be used
MIN_SIGMA = 0.002  # in ln(1 + z), as is the margin
RANGE_MARGIN = 0.05
MAX_DIMMING = 2.0  # in ln flux
FAINT_QUANTILE = 0.99
TILT, MAX_TILT = (
    2.0,
    6.0,
)  # the power of 1 + z: per unit of ln flux beyond that quantile, and in all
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
        sample = inputs[_sample_every_band(inputs.flux, rng)]
        reference = sources.reference_band
        encoding = Encoding.fit(
            sample, self.bands_.index(reference) if reference in self.bands_ else 0
        )
        self.encoding_ = asdict(encoding)
        magnitude = encoding.encode(sample)[1]
        self.faint_edge_ = float(np.quantile(magnitude, FAINT_QUANTILE))
        depth = Depth.fit(sample, magnitude, encoding.photometry.softening)
        complete = self._judge_flags(encoding, inputs, training.unlabelled, rng)
        repeats, flag_hidden = flags.repeats(inputs.flags, complete)

        plan = Plan.for_weights(
            weights, n_members=self.n_members, n_bases=self.n_bases, n_steps=self.n_steps
        )
        rows = draw_rows(weights * repeats, plan.n_examples, rng)
        blocks = []
        for block in np.split(rows, range(BLOCK_ROWS, len(rows), BLOCK_ROWS)):
            dimming = rng.uniform(0, MAX_DIMMING, len(block)) * (
                rng.random(len(block)) < plan.dimmed
            )
            examples = depth.dim(inputs[block], dimming, rng).with_gaps(flag_hidden, rng)
            blocks.append(encoding.encode(examples, dimming)[0])
        x, y = np.concatenate(blocks), np.log1p(sources.z_spec)
        del blocks
        jitter = encoding.jitter(x.shape[1])
        self.ensemble_ = asdict(Ensemble.fit(x, y[rows], jitter, MIN_SIGMA, plan, rng))
        low, high = np.expm1([y.min() - RANGE_MARGIN, y.max() + RANGE_MARGIN]).tolist()
        self.z_range_ = [max(low, 0.0), high]

    def predict(self, sources: Sources) -> Mixture:
        x, magnitude = Encoding.from_state(self.encoding_).encode(self._read(sources))
        weights, means, sigmas = Ensemble(**self.ensemble_).predict(x)
        # Sources fainter than any in training lie farther away, which training cannot show.
        power = np.clip(TILT * (magnitude - self.faint_edge_), 0, MAX_TILT)
        faint = np.flatnonzero(power)
        weights[faint], means[faint] = _tilt(
            weights[faint], means[faint], sigmas[faint], power[faint]
        )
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

    def _judge_flags(
        self, encoding: Encoding, inputs: Inputs, unlabelled: Sources, rng: np.random.Generator
    ) -> np.ndarray:
        complete = np.ones(len(self.flags_))
        if self.flags_ and len(unlabelled):
            others = self._read(unlabelled[self._has_photometry(unlabelled)])
            known, unknown = (
                part[rng.permutation(len(part))[:size]]
                for part, size in zip((inputs, others), COMPARED_ROWS, strict=True)
            )
            x, x_unknown = (
                encoding.encode(part)[0][:, : len(self.bands_)] for part in (known, unknown)
            )
            complete = flags.completeness(x, known.flags, x_unknown, unknown.flags)
        self.notes_ += map(flags.describe, self.flags_, complete)
        return complete


def _tilt(
    weights: np.ndarray, means: np.ndarray, sigmas: np.ndarray, power: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and means of each row's mixture times (1 + z)^power."""
    # The far tail of a broad component means little, and must not carry it away.
    shift = power[:, None] * np.minimum(sigmas, 0.2) ** 2
    ln_gain = power[:, None] * (means + shift / 2)
    tilted = weights * np.exp(ln_gain - ln_gain.max(axis=1, keepdims=True))
    return tilted / tilted.sum(axis=1, keepdims=True), means + shift


def _sample_every_band(flux: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A bounded sample of rows in which even a rarely observed band appears."""
    order = rng.permutation(len(flux))
    firsts = [order[np.isfinite(band[order])][:MIN_ROWS] for band in flux.T]
    return np.unique(np.concatenate([order[:SAMPLE_ROWS], *firsts]))

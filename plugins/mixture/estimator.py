"""The estimator plugin."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from photzplug import GALAXY, Cell, Estimator, Mixture, Sources, TooFewRowsError, Training
from photzplug.plugins.mixture import flags
from photzplug.plugins.mixture.columns import Column
from photzplug.plugins.mixture.encoding import Encoding
from photzplug.plugins.mixture.ensemble import Ensemble, Plan, draw_rows
from photzplug.plugins.mixture.inputs import Depth, Inputs
from photzplug.plugins.mixture.tuning import MixtureTuning

MIN_ROWS = 30
MIN_EXAMPLES = 10  # of a band or a flag, for it to be used
SAMPLE_ROWS = 20_000
BLOCK_ROWS = 4096

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


@dataclass
class MixtureEstimator(Estimator):
    """An ensemble of mixture density networks, for P(z) with several peaks.

    With y = ln(1 + z), and x made from the photometry, the population flags and any `features`,
    each network (Bishop 1994) gives

        p(y|x) = sum_j softmax_j(a_j(x) - |G_j (x - p_j)|^2 / 2) Normal(y; m_j(x), s_j(x)).

    The quadratic term is GPz's basis function (Almosallam et al. 2016). Sizes that are not given
    follow from the number of training rows: see `MixtureTuning`.

    Args:
        bands: The bands to use, in order of wavelength. By default, all.
        features: Further catalogue columns to learn from.
        n_members: Networks in the ensemble.
        n_bases: Gaussians in a P(z).
        n_steps: Training steps for each network.
    """

    name: ClassVar[str] = "mixture"
    state_version: ClassVar[int] = 2

    bands: Names | None = None
    features: Names = ()
    n_members: Annotated[int, Field(ge=1, le=64)] | None = None
    n_bases: Annotated[int, Field(ge=1, le=64)] | None = None
    n_steps: Annotated[int, Field(ge=1, le=200_000)] | None = None

    @classmethod
    def upgrade_state(cls, version: int, options: dict[str, Any], learned: dict[str, Any]) -> None:
        learned["ensemble_"]["networks"] = learned["ensemble_"].pop("members")
        learned["tuning_"] = {
            "tilt": 2.0,
            "widening": 0.025,
            "most_beyond": 3.0,
            "widest_tilted": 0.2,
            "noise_share": 0.7,
            "input_limit": 10.0,
            "error_scale": 0.5,
            "gap_scale": 2.0,
            "flag_scale": 2.0,
            "column_scale": 2.0,
        }

    def __post_init__(self) -> None:
        self.tuning_ = asdict(MixtureTuning())

    @cached_property
    def _tuning(self) -> MixtureTuning:
        return MixtureTuning(**self.tuning_)

    def required_columns(self) -> tuple[str, ...]:
        return self.features

    def fit(self, training: Training) -> None:
        """Train on the rows that have a weight and at least one observed band."""
        rng, tuning = training.rng, self._tuning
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
        others = training.unlabelled if len(training.unlabelled) else sources[:0]
        others = others[rng.permutation(np.flatnonzero(self._has_photometry(others)))[:SAMPLE_ROWS]]
        unlabelled, sample = self._read(others), inputs[_sample_every_band(inputs.flux, rng)]

        band = sources.reference_band
        reference = self.bands_.index(band) if band in self.bands_ else len(self.bands_) // 2
        encoding = Encoding.fit(sample, unlabelled[: len(sample)], reference, tuning)
        self.encoding_ = encoding.state()
        x, magnitude = encoding.encode(sample)
        self.faint_edge_ = float(np.quantile(magnitude, tuning.faint_quantile))
        depth = Depth.fit(sample, magnitude, encoding.photometry.softening, tuning.depth_quantile)

        complete = flags.completeness(encoding, sample, unlabelled)
        self.notes_ += [
            flags.describe(name, share, tuning.least_missed)
            for name, share in zip(self.flags_, complete, strict=True)
        ]
        repeats, flag_hidden = flags.repeats(inputs.flags, complete, tuning)

        plan = Plan.for_weights(
            weights,
            tuning,
            n_networks=self.n_members,
            n_components=self.n_bases,
            n_steps=self.n_steps,
        )
        rows = draw_rows(weights * repeats, plan.n_examples, rng)
        x = np.empty((len(rows), x.shape[1]), np.float32)
        for start in range(0, len(rows), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            examples, dimming = depth.dim(
                inputs[rows[block]], plan.dimmed, tuning.most_dimming, rng
            )
            x[block] = encoding.encode(examples.with_gaps(flag_hidden, tuning, rng), dimming)[0]
        y, jitter = np.log1p(sources.z_spec), encoding.jitter(x.shape[1])
        self.ensemble_ = asdict(
            Ensemble.fit(x, y[rows], jitter, tuning.least_sigma, plan, tuning, rng)
        )
        margin = tuning.range_margin
        low, high = np.expm1([y.min() - margin, y.max() + margin]).tolist()
        self.z_range_ = [max(low, 0.0), high]

    def predict(self, sources: Sources) -> Mixture:
        """Gaussians in ln(1 + z) for each source, of no weight if it has no observed band."""
        tuning = self._tuning
        x, magnitude = Encoding.from_state(self.encoding_, tuning).encode(self._read(sources))
        weights, means, sigmas = Ensemble(**self.ensemble_).predict(x)
        # Sources fainter than any in training lie farther away, and are less sure than they look.
        beyond = np.clip(magnitude - self.faint_edge_, 0, tuning.most_beyond)
        faint = np.flatnonzero(beyond)
        sigmas[faint] = np.hypot(sigmas[faint], tuning.widening * beyond[faint, None])
        weights[faint], means[faint] = _tilt(
            weights[faint],
            means[faint],
            sigmas[faint],
            tuning.tilt * beyond[faint],
            tuning.widest_tilted,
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

        columns = [Column.fit(name, sources, self._tuning) for name in self.features]
        self.columns_ = [asdict(column) for column in columns]
        self.notes_ += [column.describe() for column in columns]

    def _read(self, sources: Sources) -> Inputs:
        bands = sources.band_indices(self.bands_)
        flagged = np.zeros((len(sources), len(self.flags_)), bool)
        for i, name in enumerate(self.flags_):
            flagged[:, i] = sources.populations.get(name, False)
        columns = [
            Column(**state).encode(sources, self._tuning.column_scale) for state in self.columns_
        ]
        flux, error = (np.asarray(a[:, bands], np.float64) for a in (sources.flux, sources.error))
        return Inputs(flux, error, flagged, columns)


def _tilt(
    weights: np.ndarray, means: np.ndarray, sigmas: np.ndarray, power: np.ndarray, widest: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and means of each row's mixture times (1 + z)^power."""
    # The far tail of a broad component means little, and must not carry it away.
    shift = power[:, None] * np.minimum(sigmas, widest) ** 2
    ln_gain = power[:, None] * (means + shift / 2)
    tilted = weights * np.exp(ln_gain - ln_gain.max(axis=1, keepdims=True))
    return tilted / tilted.sum(axis=1, keepdims=True), means + shift


def _sample_every_band(flux: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A bounded, shuffled sample of rows in which even a rarely observed band appears."""
    order = rng.permutation(len(flux))
    firsts = [order[np.isfinite(band[order])][:MIN_ROWS] for band in flux.T]
    return rng.permutation(np.unique(np.concatenate([order[:SAMPLE_ROWS], *firsts])))

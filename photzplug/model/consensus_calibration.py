"""Calibrating a consensus: a smooth change of its width, tails, centre and skew."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from photzplug._ext.loglinear import ShapeTerms
from photzplug.data.panel import Panel
from photzplug.data.pdfs import PDFs
from photzplug.model import loglinear

LEAST_ROWS = 30


@dataclass(frozen=True)
class ConsensusTuning:
    """The calibration's tuned numbers. Only the first two act on new sources, and they are saved.

    They were set while developing on the samples of docs/accuracy.md, and not measured one by one.

    Attributes:
        floor: The share of the prior that is mixed in, so that no redshift is impossible.
        fading: Past the edge of the training data, the changes shrink by this power of novelty.
            What suits bright spectra, such as a shift, need not suit fainter sources.
        spread: How far the ln power, peak, shift, spread and skew may stray without evidence.
        context_spreads: Factors on those: overall, by population, and with the rest of the context.
    """

    floor: float = 3e-4
    fading: float = 0.5
    spread: tuple[float, ...] = (0.3, 0.3, 0.3, 0.3, 0.1)
    context_spreads: tuple[float, float, float] = (1.0, 0.6, 0.15)


@dataclass
class ConsensusCalibration:
    """ln P' = a ln u + b u + a cubic in the CDF, with u = P / max P.

    At the greatest likelihood, the held-out PIT values have the first three moments of a uniform
    distribution. The five weights depend on `loglinear.context`.
    """

    scales: list[float]
    coefficients: np.ndarray
    floor: float
    fading: float

    @classmethod
    def fit(cls, panel: Panel, consensus: PDFs) -> ConsensusCalibration | None:
        rows = np.flatnonzero(consensus.present)
        if len(rows) < LEAST_ROWS:
            return None
        peaks, tuning = consensus.peaks, ConsensusTuning()
        scales = loglinear.context_scales(panel, peaks)
        features = _features(panel, peaks, scales, tuning.fading)[rows]
        expected = np.zeros((features.shape[1], len(tuning.spread)))
        spread = loglinear.spread_table(
            np.outer(tuning.context_spreads, tuning.spread), len(expected)
        )
        z, span = panel.sources.z_spec[rows], _support(panel, consensus)
        terms = _terms(panel, consensus, tuning.floor)
        coefficients = loglinear.maximise(
            terms, rows, z, panel.grid, span, features, _link, expected, spread
        )
        return cls(scales, coefficients, tuning.floor, tuning.fading)

    def apply(self, panel: Panel, consensus: PDFs) -> PDFs:
        features = _features(panel, consensus.peaks, self.scales, self.fading)
        weights = _weights(features @ self.coefficients).astype(np.float32)
        return replace(consensus, values=_terms(panel, consensus, self.floor).evaluate(weights))


def _features(panel: Panel, peaks: np.ndarray, scales: list[float], fading: float) -> np.ndarray:
    return loglinear.context(panel, peaks, scales) / np.maximum(panel.novelty, 1)[:, None] ** fading


def _terms(panel: Panel, consensus: PDFs, floor: float) -> ShapeTerms:
    return ShapeTerms(consensus.values, panel.prior.values, floor, panel.grid.weights)


def _support(panel: Panel, consensus: PDFs) -> tuple[int, int]:
    """The nodes up to the last that holds any probability worth counting."""
    filled = np.flatnonzero(consensus.values.max(axis=0) + panel.prior.values.max(axis=0) > 1e-7)
    return 0, max(int(filled[-1]) + 1, panel.grid.span(0, panel.sources.z_spec.max())[1], 2)


def _weights(outputs: np.ndarray) -> np.ndarray:
    return np.column_stack([np.exp(outputs[:, 0]), outputs[:, 1:]])


def _link(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weights = _weights(outputs)
    jacobian = np.tile(np.eye(weights.shape[1], dtype=np.float32), (len(weights), 1, 1))
    jacobian[:, 0, 0] = weights[:, 0]
    return weights, jacobian

"""Calibrating a consensus: a smooth change of its width, tails, centre and skew."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from photzplug._ext.loglinear import ShapeTerms
from photzplug.data.panel import Panel
from photzplug.data.pdfs import PDFs
from photzplug.model import loglinear

LEAST_ROWS = 100
# For the outputs ln power, peak, shift, spread and skew: how far each may stray without evidence.
SPREAD = np.array([0.3, 0.3, 0.3, 0.3, 0.1])
CONTEXT_SPREADS = np.array([1.0, 0.6, 0.15])  # overall, by population, and with the rest
WIDENING_PAST_EDGE = -0.07


@dataclass
class ConsensusCalibration:
    """ln P' = a ln u + b u + a cubic in the CDF, with u = P / max P.

    At the greatest likelihood, the held-out PIT values have the first three moments of a uniform
    distribution. The five weights depend on `loglinear.context`.
    """

    scales: list[float]
    coefficients: np.ndarray
    floor: float = (
        3e-4  # the share of the prior that is mixed in, so that no redshift is impossible
    )

    @classmethod
    def fit(cls, panel: Panel, consensus: PDFs) -> ConsensusCalibration | None:
        rows = np.flatnonzero(consensus.present)
        if len(rows) < LEAST_ROWS:
            return None
        peaks = consensus.peaks
        scales = loglinear.context_scales(panel, peaks)
        features = loglinear.context(panel, peaks, scales)[rows]
        expected = np.zeros((features.shape[1], len(SPREAD)))
        expected[loglinear.PAST_EDGE, 0] = WIDENING_PAST_EDGE
        spread = loglinear.spread_table(np.outer(CONTEXT_SPREADS, SPREAD), len(expected))
        z, span = panel.sources.z_spec[rows], _support(panel, consensus)
        terms = _terms(panel, consensus, cls.floor)
        coefficients = loglinear.maximise(
            terms, rows, z, panel.grid, span, features, _link, expected, spread
        )
        return cls(scales, coefficients)

    def apply(self, panel: Panel, consensus: PDFs) -> PDFs:
        features = loglinear.context(panel, consensus.peaks, self.scales)
        weights = _weights(features @ self.coefficients).astype(np.float32)
        return replace(consensus, values=_terms(panel, consensus, self.floor).evaluate(weights))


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
    jacobian = np.tile(np.eye(len(SPREAD), dtype=np.float32), (len(weights), 1, 1))
    jacobian[:, 0, 0] = weights[:, 0]
    return weights, jacobian

"""GPz's log marginal likelihood and its gradient (Almosallam et al. 2016).

    y_i ~ Normal(phi_i.w, exp(b + phi_i.v))
    w_j ~ Normal(0, 1/alpha_j),   v_j ~ Normal(0, 1/tau_j)

w is integrated out, leaving a posterior with mean w and covariance K.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg.lapack import dpotrf, dtrtri

from photzplug._ext import gpz as kernels
from photzplug.plugins.gpz import forms
from photzplug.plugins.gpz.blocks import (
    BLOCK_ROWS,
    group_by_missing,
    input_blocks,
    new_blocks,
    to_blocks,
)
from photzplug.plugins.gpz.parameters import Layout, Parameters

LN_2PI = np.log(2 * np.pi)
# The likelihood grows without limit as v goes to 0 and tau to infinity.
MAX_LN_TAU = 10.0


class Bases(NamedTuple):
    """The bases as one set of rows sees them. `averages` is empty if no row lacks a feature."""

    roots: np.ndarray
    coefficients: np.ndarray
    averages: list[forms.Averages]


@dataclass(frozen=True)
class Evaluation:
    """The loss, -L / rows, at one point, with the posterior of the weights there."""

    point: np.ndarray
    loss: float
    gradient: np.ndarray
    w: np.ndarray
    w_covariance: np.ndarray


class Objective:
    """The likelihood of some rows. The bases live in the space of `rotation` x, or else of x.

    NaN in x is a missing feature, over which the bases are averaged; `density` is the form of the
    Gaussian that x follows. `sigma`, if given, is the noise on x, and needs float64.
    """

    def __init__(
        self,
        layout: Layout,
        x: np.ndarray,
        sigma: np.ndarray | None,
        y: np.ndarray,
        weights: np.ndarray,
        density: np.ndarray,
        rotation: np.ndarray | None = None,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.layout, self.rotation, self.dtype = layout, rotation, dtype
        self.n_rows, self.total_weight = len(y), float(weights.sum())
        groups, complete = group_by_missing(x), not np.isnan(x).any()
        self.gaps = [] if complete else [forms.Gap(density, missing) for missing, _ in groups]
        self.diagonal = layout.diagonal and rotation is None and complete
        n_blocks = [-(-len(rows) // BLOCK_ROWS) for _, rows in groups]
        self.pattern_of_block = np.repeat(np.arange(len(groups), dtype=np.int32), n_blocks)
        # Each pattern starts a new block; the gaps point at a row of zero weight.
        order = np.concatenate([np.append(r, [-1] * (-len(r) % BLOCK_ROWS)) for _, r in groups])
        order = order.astype(np.intp)
        self.x, self.sigma = input_blocks(x[order], None if sigma is None else sigma[order], dtype)
        self.x[:, 0] = (order >= 0).reshape(-1, BLOCK_ROWS)
        self.y = to_blocks(y[order, None], dtype)[:, 0]
        self.weights = to_blocks(np.append(weights, 0)[order, None], dtype)[:, 0]
        self.phi = new_blocks(len(self.x), layout.n_basis, dtype)
        self.precision = np.empty_like(self.y)

    def __call__(self, point: np.ndarray) -> Evaluation | None:
        """None where the likelihood cannot be computed, as after too long a step."""
        parameters = self.layout.unpack(point)
        m, v = self.layout.n_basis, parameters.v
        bases = self._bases(parameters)
        gram = np.empty((m + 1, m + 1))
        log_noise = kernels.forward(
            self.x, self.sigma, self.pattern_of_block, bases.coefficients, v.astype(self.dtype),
            parameters.b, self.y, self.weights, self.phi, self.precision, gram,
        )  # fmt: skip
        alpha = np.exp(parameters.ln_alpha)
        factor, failed = dpotrf(gram[:m, :m] + np.diag(alpha), lower=True)
        if failed:
            return None
        inverse_factor = dtrtri(factor, lower=True)[0]
        projection = inverse_factor @ gram[m, :m]
        w, w_covariance = projection @ inverse_factor, inverse_factor.T @ inverse_factor
        deviance = gram[m, m] - projection @ projection + log_noise + self.total_weight * LN_2PI
        deviance += 2 * np.log(factor.diagonal()).sum() - parameters.ln_alpha.sum()
        ln_tau = np.minimum(parameters.ln_tau, MAX_LN_TAU)
        tau = np.exp(ln_tau)
        if self.layout.heteroscedastic:
            deviance += tau @ v**2 - ln_tau.sum() + m * LN_2PI

        moments = np.zeros(bases.coefficients.shape)
        readout = np.concatenate([w_covariance, [w, v]], dtype=self.dtype)
        noise_slopes = kernels.backward(
            self.x, self.sigma, self.pattern_of_block, bases.coefficients, readout,
            self.y, self.weights, self.phi, self.precision, moments,
        )  # fmt: skip
        slopes = Parameters(
            *self._basis_slopes(parameters, bases, moments),
            ln_alpha=(1 - alpha * (w**2 + w_covariance.diagonal())) / 2,
            b=noise_slopes[m],
            v=noise_slopes[:m] - tau * v,
            ln_tau=(1 - tau * v**2) / 2 * (ln_tau < MAX_LN_TAU),
        )
        gradient = self.layout.pack_slopes(slopes) / -self.n_rows
        if not np.isfinite(deviance + gradient @ gradient):
            return None
        return Evaluation(point, deviance / (2 * self.n_rows), gradient, w, w_covariance)

    def score(self, fit: Evaluation) -> float:
        """The mean negative log likelihood of these rows under a fit to others, less a constant."""
        parameters = self.layout.unpack(fit.point)
        readout = np.concatenate([fit.w_covariance, [fit.w, parameters.v]], dtype=self.dtype)
        deviance = kernels.deviance(
            self.x, self.sigma, self.pattern_of_block, self._bases(parameters).coefficients,
            readout, parameters.b, self.y, self.weights,
        )  # fmt: skip
        return deviance / (2 * self.total_weight)

    def _bases(self, parameters: Parameters) -> Bases:
        roots = forms.roots_of(parameters.centres, parameters.shapes, self.rotation)
        whole = forms.square(roots)
        averages = [gap.average(whole) for gap in self.gaps]
        seen = np.array([each.forms for each in averages]) if averages else whole[None]
        return Bases(roots, forms.pack(seen, self.diagonal).astype(self.dtype), averages)

    def _basis_slopes(
        self, parameters: Parameters, bases: Bases, moments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """dL/dcentres and dL/dshapes."""
        matrices = forms.unpack_moments(moments, self.x.shape[1], self.diagonal)
        for pattern, gap in enumerate(self.gaps):
            matrices[pattern] = gap.complete_moments(matrices[pattern], bases.averages[pattern])
        root_slopes = -bases.roots @ matrices.sum(axis=0)
        constant, linear = root_slopes[:, :, :1], root_slopes[:, :, 1:]
        if self.rotation is not None:
            linear = linear @ self.rotation.T
        centre_slopes = -(parameters.shapes.mT @ constant)[:, :, 0]
        return centre_slopes, linear - constant * parameters.centres[:, None, :]

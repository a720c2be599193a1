"""Sources matched to components at given redshifts: the E step of all learning."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from photzplug.plugins.sed.model import SedModel
from photzplug.plugins.sed.parameters import diagonal
from photzplug.plugins.sed.photometry import Rows

MIN_SHARE = 0.03


@dataclass(frozen=True, eq=False)
class Matches:
    """Triples of a row, a component and u = ln(1 + z), each with its share of the row."""

    row: np.ndarray
    component: np.ndarray
    u: np.ndarray
    share: np.ndarray

    @classmethod
    def drawn(cls, model: SedModel, rows: Rows, rng: np.random.Generator) -> Matches:
        """One draw from each row's posterior. The kinds of star follow the components."""
        cells = model.posterior(rows, rng.random(len(rows), np.float32)).cell
        component, node = model.projection.locate(cells)
        u = model.projection.passbands.u[node]
        return cls(np.arange(len(rows)), component, u, np.ones(len(rows)))

    @classmethod
    def at(
        cls, model: SedModel, rows: Rows, u: np.ndarray, groups: np.ndarray | None = None
    ) -> Matches:
        """The likely components at known redshifts.

        `groups` numbers the rows' populations. Each is given its own mixture of classes, so a flag
        that marks quasars is found to do so.
        """
        nodes = np.rint(u / model.projection.passbands.u[1]).astype(np.intc)
        ln_posterior = model.mixture.at_nodes(rows, nodes)[1].astype(float)
        shares = scipy.special.softmax(ln_posterior, axis=1)
        if groups is not None and groups.any():
            classes = model.projection.population.classes
            in_group, in_class = np.eye(groups.max() + 1)[groups], classes[:, None] == classes
            for _ in range(5):
                counts = in_group.T @ shares @ in_class + in_group.mean(axis=0)[:, None] + 1e-9
                shares = scipy.special.softmax(
                    ln_posterior + np.log(counts / counts.sum(axis=0))[groups], axis=1
                )
        shares[shares < np.minimum(MIN_SHARE, shares.max(axis=1, keepdims=True))] = 0
        row, component = np.nonzero(shares)
        return cls(row, component, u[row], shares[row, component] / shares.sum(axis=1)[row])

    def fits(self, model: SedModel, rows: Rows) -> Iterator[Fits]:
        """The dense likelihood of each component's matches. Stars are left out."""
        settings, projection = model.settings, model.projection
        for component in np.unique(self.component[self.component < len(projection.ln_flux)]):
            mine = np.flatnonzero(self.component == component)
            part, u = rows[self.row[mine]], self.u[mine]
            mean, covariance, response = model.parameters.moments(
                projection, component, u, settings
            )
            residual, noise = part.residuals(mean, settings.strong)
            diagonal(covariance)[:] += noise
            precision = np.linalg.inv(covariance + settings.amplitude_variance)
            pull = np.einsum("nab,nb->na", precision, residual)
            chi2 = np.einsum("nb,nb->n", pull, residual)
            share = self.share[mine]
            weight = share * (settings.freedom + part.n_observed - 1) / (settings.freedom + chi2)
            noise *= part.error > 0
            yield Fits(
                int(component), u, share, weight, residual, response, noise,
                precision, pull,
            )  # fmt: skip


@dataclass(frozen=True, eq=False)
class Fits:
    """One component's matches.

    `weight` is `share` times Student's weight, which is small for a source that fits badly.
    `precision` is the inverse covariance of the residuals, and `pull` its product with them.
    `noise` is the variance from the stated errors, and 0 where a band was not observed.
    """

    component: int
    u: np.ndarray
    share: np.ndarray
    weight: np.ndarray
    residual: np.ndarray
    response: np.ndarray
    noise: np.ndarray
    precision: np.ndarray
    pull: np.ndarray

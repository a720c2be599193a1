"""Running the kernel, and giving a source that fits badly a second chance without one band."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from photzplug._ext.sed import Mixture
from photzplug.plugins.sed.photometry import Rows
from photzplug.plugins.sed.settings import Settings
from photzplug.plugins.sed.tables import Tables


@dataclass(frozen=True, eq=False)
class Posterior:
    """One entry for each row.

    Attributes:
        probability: (rows, nodes), given that the source is no star.
        ln_evidence: (rows, 4), of a galaxy, a quasar, an obscured AGN and a star.
        cell: component * nodes + node, with the stars after: the likeliest, or a draw.
        chi2: the misfit in that cell.
        bad_band: the band that is more likely bad than not, or -1.
    """

    probability: np.ndarray
    ln_evidence: np.ndarray
    cell: np.ndarray
    chi2: np.ndarray
    bad_band: np.ndarray

    @classmethod
    def of(
        cls,
        rows: Rows,
        tables: Tables,
        mixture: Mixture,
        reference: int,
        settings: Settings,
        quantiles: np.ndarray | None = None,
    ) -> Posterior:
        """Average over all bands being good and each suspect band being bad."""
        found = cls(*mixture.posterior(rows, quantiles), np.full(len(rows), -1))
        n_colours = rows.n_observed - 1
        poor = (rows.n_observed >= settings.bands_to_spare_one) & (
            found.chi2 > n_colours + settings.poor_fit * np.sqrt(2 * np.maximum(n_colours, 0))
        )
        poor = np.flatnonzero(poor)
        surprise = surprises(rows[poor], tables, found.cell[poor], settings)
        n_suspects = settings.suspects[surprise.shape[1] > settings.few_bands]
        suspects = np.argsort(-surprise, axis=1)[:, :n_suspects].T
        turn, place = np.nonzero(surprise[np.arange(len(poor)), suspects] > settings.suspect_sigma)
        again, bands = poor[place], suspects[turn, place]
        error = rows.error[again]
        error[np.arange(len(again)), bands] = 0
        fewer = Rows.anchored(rows.flux[again], error, reference, settings)
        others = *mixture.posterior(fewer, None if quantiles is None else quantiles[again]), bands
        others[1][:] += _ln_odds_of_bad(n_colours[again], settings)[:, None]
        for mine in (turn == each for each in np.unique(turn)):
            found._blend(again[mine], cls(*(values[mine] for values in others)))
        return found

    def _blend(self, rows: np.ndarray, other: Posterior) -> None:
        mine, theirs = self.ln_evidence[rows], other.ln_evidence
        both = np.logaddexp(mine, theirs)
        share = np.exp(_total(theirs[:, :-1]) - _total(both[:, :-1]))
        share = share.clip(0, 1)[:, None]
        self.probability[rows] = (1 - share) * self.probability[rows] + share * other.probability
        self.ln_evidence[rows] = both
        better = _total(theirs) > _total(mine)
        for name in ("cell", "chi2", "bad_band"):
            getattr(self, name)[rows[better]] = getattr(other, name)[better]


def _total(ln_values: np.ndarray) -> np.ndarray:
    return np.asarray(np.logaddexp.reduce(ln_values, axis=1))


def surprises(rows: Rows, tables: Tables, cells: np.ndarray, settings: Settings) -> np.ndarray:
    """How many sigma each band lies from what the others predict in these cells."""
    mean, variance, loadings = tables.cells(cells)
    residual, noise = rows.residuals(mean, settings.strong)
    weight = 1 / (variance + noise)
    weighted = loadings * weight[..., None]
    gain = weighted @ np.linalg.inv(np.eye(loadings.shape[2]) + loadings.swapaxes(1, 2) @ weighted)
    pull = weight * residual - (gain @ (residual[:, None] @ weighted).swapaxes(1, 2))[..., 0]
    precision = np.maximum(weight - np.einsum("nbr,nbr->nb", gain, weighted), 1e-12)
    return np.asarray(abs(pull) / np.sqrt(precision) * (rows.error > 0))


def _ln_odds_of_bad(n_colours: np.ndarray, settings: Settings) -> np.ndarray:
    """A bad cell's rate and density, and the change in the normalisation of Student's t."""
    freedom, counts = settings.freedom, np.arange(n_colours.max(initial=0) + 1)
    ln_gamma = np.vectorize(math.lgamma, otypes=[float])  # SciPy's is slow to import
    change = ln_gamma((freedom + counts - 1) / 2) - ln_gamma((freedom + counts) / 2)
    return np.asarray(np.log(settings.bad_cell_rate * np.sqrt(np.pi * freedom)) + change[n_colours])

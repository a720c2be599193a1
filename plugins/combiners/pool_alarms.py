"""How far to believe that a source lies past the highest training redshift."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from photzplug import Panel
from photzplug.plugins.combiners.pool_tuning import PoolTuning


@dataclass(frozen=True)
class Alarms:
    """Such a claim is an alarm, and among the spectra every one is false.

    Attributes:
        false_rate: The held-out sources' mean probability past the highest redshift.
        true_rate: The share of sources that is expected there.
        faint_edge: The magnitude past which a source's faintness accounts for some novelty.
    """

    false_rate: float
    true_rate: float
    faint_edge: float

    @classmethod
    def count(cls, panel: Panel, beyond: np.ndarray, tuning: PoolTuning) -> Alarms:
        """From held-out sources, and each one's probability `beyond` the highest redshift."""
        ln_z = np.log1p(panel.sources.z_spec)
        # Spectra that thin out leave few sources beyond them; spectra that were cut off, many.
        expected = np.mean(ln_z > ln_z.max() - tuning.last_stretch) + tuning.least_distant_share
        edge = np.quantile(panel.magnitude, tuning.edge_quantile)
        return cls(float(beyond.mean()), float(expected), float(edge))

    def believed(self, panel: Panel, tuning: PoolTuning) -> np.ndarray:
        """The share of each source's probability past the highest redshift that is kept.

        The spectra's false alarms say less of a source that is unlike them. But colours that are
        far stranger than any distant source's come from bad photometry.
        """
        fainter = np.maximum(panel.magnitude - self.faint_edge, 0)
        strangeness = np.maximum(panel.novelty - tuning.novelty_per_magnitude * fainter, 0)
        spoiled = np.minimum(strangeness / tuning.spoiled_novelty, 1) ** tuning.spoiled_power
        false_rate = self.false_rate / np.maximum(panel.novelty, 1) + spoiled
        return np.asarray(1 / (1 + (false_rate / self.true_rate) ** 2))

"""What a report can say of a catalogue without knowing any redshift."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from photzplug.data.grid import Grid
from photzplug.data.sed_fit import PhotometryFit
from photzplug.metrics.classes import ClassValidation


@dataclass(frozen=True)
class Overview:
    """A model's output for a random sample of its catalogue.

    Args:
        grid: The redshifts of `stacks`.
        columns: The sample's columns of photoz.fits.
        stacks: The sum of the P(z) of each population, and under "all" of every source.
        magnitude: Each source's reference magnitude, or NaN.
        reference_band: That magnitude's band, if there are any bands.
        member_counts: For how many of the sources each member had a P(z).
        fits: How the photometry differs from each member that fits SEDs.
        remarks: Those members' own notes, as on bands that they could not reconcile.
        notes: All that the fit decided.
        classes: Held-out class probabilities, if the model gives any.
    """

    grid: Grid
    columns: Mapping[str, np.ndarray]
    stacks: Mapping[str, np.ndarray]
    magnitude: np.ndarray
    reference_band: str | None
    member_counts: Mapping[str, int]
    fits: Mapping[str, PhotometryFit] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    notes: Sequence[str] = ()
    classes: ClassValidation | None = None

    def __len__(self) -> int:
        return len(self.magnitude)

    @property
    def widths(self) -> np.ndarray:
        """Each source's central 68% interval over 1 + z. NaN where there is no P(z)."""
        columns = self.columns
        return (columns["z_u68"] - columns["z_l68"]) / (1 + columns["z1_median"])

    @property
    def chi_squares(self) -> dict[str, np.ndarray]:
        """The `chi2` column of each member that fits SEDs and has one."""
        found = {name: self.columns.get(f"{name}_chi2") for name in self.fits}
        return {
            name: values
            for name, values in found.items()
            if values is not None and np.isfinite(values).any()
        }

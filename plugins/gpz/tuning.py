"""The numbers that this GPz adds to the paper's."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class GPzTuning:
    """The numbers that are not options and not from the paper. They are saved with the estimator.

    The first three were set while developing on the samples of docs/accuracy.md. The rest are
    tolerances, and were not fitted to any field.

    Attributes:
        rows_per_basis: There is at most one basis function for this many training rows.
        most_components: Of the Gaussian mixture that missing features are drawn from.
        rows_per_component: It has at most one component for this many rows.
        negligible_share: A component with less weight for a row is skipped.
        marker_sigmas: Nearer a feature's mean, a marker such as 99 is a value that a GPz++ model
            was trained on.
    """

    rows_per_basis: int = 10
    most_components: int = 5
    rows_per_component: int = 50
    negligible_share: float = 1e-8
    marker_sigmas: float = 10.0

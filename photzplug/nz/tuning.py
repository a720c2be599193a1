"""The numbers that say how far P(z) are corrected, and how far they are trusted."""

from __future__ import annotations

from dataclasses import dataclass

N_DRAWS = 400


@dataclass(frozen=True)
class NzTuning:
    """They were chosen on the samples that benchmarks/nz.py names. Lengths are in ln(1 + z).

    Attributes:
        length: The correlation length of the Gaussian processes on ln r.
        amplitude: The standard deviation of ln r for sources outside the training data.
        free_amplitude: That for likelihoods, whose flat prior says nothing of n(z).
        selection_amplitude: That of the further factor which a selection's own spectra decide.
        larger_amplitudes: Additions to it that the spectra may ask for, inside the training data.
        smoothing: Of the sums of P(z) inside and outside the training data, before their ratio.
        least_density: Added to both, so that the ratio of two empty tails is 1.
        sharpening: Outside the training data P(z) are widened against an error that they share.
            The band carries that error, so their power rises from 1 by up to this.
        near_edge: A source inside the training data counts as this much outside it, if the rest of
            its catalogue is. The edge is not sharp.
        clumping: The variance of n from cell to cell, over n^2, until spectra measure it.
        clumping_weight: The sum of squared counts at which they have an equal say.
        shift_length: The correlation length of an error that moves all P(z) together.
        unchecked_shift: Its scale, in widths of a P(z), where no spectra check it.
        outside_shift: Its scale outside the training data.
        doubtful_shift: Its scale there for each unit of the mean `p_outlier`. The three add in
            quadrature.
        shift_freedom: It follows Student's t, with these degrees of freedom.
        slip: The standard deviation of a further shift, of only some of the sources.
        slipped_share: Their mean share, outside the training data.
        lost_odds: The median odds that a source lies far from its P(z), over its `p_outlier`.
        lost_spread: The standard deviation of the ln odds.
        lost_offset: The mean and the standard deviation of the distance to where it lies.
    """

    length: float = 0.3
    amplitude: float = 0.5
    free_amplitude: float = 3.0
    selection_amplitude: float = 0.2
    larger_amplitudes: tuple[float, ...] = (0.5, 2.0)
    smoothing: float = 0.12
    least_density: float = 0.02
    sharpening: float = 0.8
    near_edge: float = 0.5
    clumping: float = 0.2
    clumping_weight: float = 100.0
    shift_length: float = 0.1
    unchecked_shift: float = 0.3
    outside_shift: float = 0.02
    doubtful_shift: float = 0.15
    shift_freedom: float = 3.0
    slip: float = 0.06
    slipped_share: float = 0.3
    lost_odds: float = 0.3
    lost_spread: float = 1.2
    lost_offset: tuple[float, float] = (0.3, 0.6)

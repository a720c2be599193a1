"""Every tuned number of the SED model. A model saves them, and predicts with its own."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Scatters and offsets are in ln flux, and u is ln(1 + z).

    Each comment ends with the fields that the value was chosen on, if any. "Four" are stripe82,
    atlas, jwst and zfourge, each with a population that had not seen it; "three" lack zfourge.
    """

    # Reading the photometry.
    strong: float = 4.0  # the signal-to-noise above which ln flux is Gaussian; four
    anchor_signal: float = 5.0  # the least at which the reference band sets the magnitude
    limit_flux: float = 0.5  # the flux of an upper limit, in sigma; stripe82
    deepest_share: float = 0.1  # the quantile of sky noise that errors are raised to; stripe82
    floor_removed: float = 0.95  # of a catalogue's own error floor; jwst

    # The likelihood. hdfn was looked at too when `freedom` and `band_scatter` were last changed.
    freedom: float = 3.0  # of Student's t; four
    amplitude_variance: float = 1.0  # about the anchor band's flux; four
    igm_scatter: float = 0.2  # of a band's optical depth; four
    igm_depth: float = 4.0  # beyond which that scatter grows no more
    variability: float = 0.03  # of quasars, in each band; stripe82
    instrument_variability: float = 0.09  # of quasars, between instruments; stripe82
    trusted_bands: int = 12  # with n bands more than this, a share of P(z) is raised to the power
    tempering: float = 1.5  # (trusted_bands / n)^tempering; zfourge and cosmos2020
    tail_share: float = 0.2  # that share; the same

    # Bad cells; three, with cells spoiled on purpose.
    bad_cell_rate: float = 3e-3  # their share of all cells, times their density in ln flux
    bands_to_spare_one: int = 4  # with fewer, there is no telling which is bad
    poor_fit: float = 3.0  # standard deviations of chi^2, beyond which one is looked for
    suspect_sigma: float = 1.5  # the least disagreement with the other bands that is tried
    suspects: tuple[int, int] = (8, 2)  # the most that are tried, with few bands and with many

    # The prior; four.
    prior_floor: float = 7.0  # ln p is at least ln p / 4 - this, relative to the peak
    magnitude_step: float = 0.1  # sources this close share a prior
    few_bands: int = 12  # up to this many, covariances have the lower rank
    narrow_band: float = 0.04  # three bands narrower in ln wavelength (rms) halve the step in u

    # The search, in ln p. Pairs are for few bands and for many. All were set by comparing P(z) with
    # that of every cell, in the four and in hdfn, cosmos2020, stripe82x and the quasars.
    common_cut: float = 5.0  # cells whose prior is this near its peak are always tried
    prior_cut: float = 16.0  # and those further below it than this, never
    rival_margins: tuple[float, float] = (
        4.5,
        8.0,
    )  # the rest, if they could come this near the best
    margins: tuple[float, float] = (5.0, 8.0)  # coarse cells this near the best are refined
    rough_margin: float = (
        12.0  # with many bands, cells this near the best in a few bins are checked
    )
    star_margin: float = 18.0  # the same for stars
    very_many_bands: int = 64  # from this many, the check too is in bins

    # Self-calibration; four.
    sample_rows: int = 2000
    stages: int = 3  # each ends with new tables
    rounds: int = 4  # in each stage
    band_scatter: float = 0.015  # this and the next are where learning starts
    instrument_scatter: float = 0.04
    error_scales: tuple[float, float] = (1.0, 3.0)  # the range of the factor on stated errors
    noise_rows: float = 10.0  # how many rows the starting scatters are worth
    band_offset: float = 0.04  # this and the next are the widths of the offsets' prior
    instrument_offset: float = 0.1
    offset_rows: float = 200.0  # the most rows that the offsets' evidence is worth; also hdfn, boss
    offset_freedom: float = 3.0  # of that prior's tails
    prior_rows: float = 2.0  # how many rows the luminosity functions are worth, in each bin
    prior_u_width: float = 0.2  # this and the next smooth the weights on the counts
    prior_magnitude_width: float = 0.5
    worst_offset: float = 0.75  # a band beyond this is named; three, with bands spoiled on purpose
    worst_scatter: float = 0.25  # and beyond this, left out; the same

    # Learning from spectra; three, with 3 to 100 spectra.
    max_spectra: int = 3000
    steps: int = 2  # of EM, each with its own matching of sources to components
    offset_refit: float = 0.2  # the offsets' freedom, relative to that in self-calibration
    shared_shift: float = 0.25  # a class's rest-frame correction, relative to the mock's scatter
    own_shift: float = 0.3  # this and the next are relative to a component's own scatter
    own_evolution: float = 0.5
    covariance_rows: float = 30.0  # how many rows a component's covariance is worth
    spectra_to_show: int = 100  # with fewer, residuals are shown at redshifts drawn from P(z)

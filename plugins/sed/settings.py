"""Every tuned number of the SED model. A model saves them, and predicts with its own."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Scatters and offsets are in ln flux."""

    freedom: float = 4.0
    strong: float = 4.0
    anchor_signal: float = 5.0
    amplitude_variance: float = 1.0
    igm_scatter: float = 0.2
    band_scatter: float = 0.02
    instrument_scatter: float = 0.04
    variability: float = 0.025
    instrument_variability: float = 0.09
    limit_flux: float = 0.5
    bad_cell_rate: float = 1e-3
    bad_cell_sigma: float = 3.5
    poor_fit: float = 2.5
    prior_floor: float = 7.0
    prior_cut: float = 11.0
    margin: float = 5.0
    magnitude_step: float = 0.1
    low_rank_bands: int = 12
    fine_step_width: float = 0.04
    sample_rows: int = 2000
    stages: int = 3
    rounds: int = 4
    band_offset: float = 0.04
    instrument_offset: float = 0.1
    offset_freedom: float = 3.0
    noise_rows: float = 10.0
    worst_offset: float = 0.75
    worst_scatter: float = 0.25
    prior_rows: float = 2.0
    prior_u_width: float = 0.2
    prior_magnitude_width: float = 0.5
    max_spectra: int = 3000
    steps: int = 2
    shared_shift: float = 0.5
    own_shift: float = 0.3
    own_evolution: float = 0.5
    covariance_rows: float = 30.0
    offset_refit: float = 0.5
    trusted_bands: int = 12
    tempering: float = 0.4
    error_scales: tuple[float, float] = (1.0, 3.0)
    floor_removed: float = 0.95
    deepest_share: float = 0.1
    igm_depth: float = 4.0
    suspects: int = 2
    bands_to_spare_one: int = 4
    spectra_to_show: int = 100

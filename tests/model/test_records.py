"""The records' tags and fields are the model file's format.

To change them once a format is released, raise its version and add a step to migrations.py.
"""

from dataclasses import fields

from photzplug.model.encoding import RECORDS

FORMAT = {
    "model": (
        "settings spec columns grid selectors members coverage zero_points folds fold_chains "
        "final_chain notes metrics units files derivers classes flag_rules scales end_tolerance "
        "working_step"
    ),
    "member": ("name kind external population may_have_seen_any seen_ids self_calibrated"),
    "novelty": (
        "offsets typical_magnitude mags_per_novelty faint_edges softening centre scale "
        "landmarks distances unflagged"
    ),
    "zero_points": (
        "bands means covariances quartiles error_quartiles shares completeness error_curves "
        "contrasts centres variances row_limit most_error least_rows least_rows_for_all "
        "least_shift gross_spike gross_shift gross_step gross_jump unit_shift tolerance "
        "likeness drift least_completeness least_gain firm_gain least_share least_sigmas"
    ),
    "folds": ("known folds n_sources"),
    "known_sources": ("ids prints softening brightness sky rounding radius_arcsec apart_arcsec"),
    "field_files": ("home paths n_rows bands members"),
    "flag_rules": (
        "least_agreement least_second_peak most_prior_overlap least_bands most_off_grid "
        "most_p_star most_past_spectra"
    ),
    "column_scale": ("bounds filled magnitude median"),
    "filter_curve": ("name wavelength response instrument"),
    "classes": ("labels members classifiers folds"),
    "labels": ("column star galaxy quasar"),
    "chain": ("priors estimators calibrations consensuses outliers"),
    "outlier_calibration": ("offset slope outside"),
    "member_calibration": ("lines gaussian"),
    "consensus": ("fitted unfitted combiner cautious recalibration"),
    "consensus_calibration": ("scales coefficients floor fading"),
}


def test_the_records_have_the_tags_and_fields_of_the_format():
    found = {tag: {field.name for field in fields(record)} for tag, record in RECORDS.items()}
    assert found == {tag: set(names.split()) for tag, names in FORMAT.items()}

"""The tables of scores, and how their columns are written."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from photzplug.metrics import figures as metrics
from photzplug.report.report_data import ReportData, Series
from photzplug.report.section import SIGMA, MissingData, Section
from photzplug.report.statistics import weighted_median
from photzplug.report.verdict import comparisons

# Each column's heading, and the format of its numbers if it has any.
COLUMNS = {
    "population": ("Population", ""),
    "method": ("Method", ""),
    "flag": ("Flag", ""),
    "result": ("The output is", ""),
    "calibration": ("P(z) is", ""),
    "band": ("Band", ""),
    "status": ("Status", ""),
    "pivot_um": ("Pivot (μm)", ".3f"),
    "offset": ("Offset", "+z.3f"),
    "offset_error": ("Its error", ".3f"),
    "scatter": ("Scatter", ".3f"),
    "error_scale": ("Factor on errors", ".2f"),
    "n": ("n", ",d"),
    "effective_n": ("Effective n", ",.0f"),
    "sigma_nmad": (f"{SIGMA} NMAD", ".4f"),
    "bias": ("Bias", "+z.4f"),
    "outliers": ("Outliers", ".1%"),
    "outliers_015": ("At 0.15", ".1%"),
    "clipped_scatter": (f"{SIGMA} 95%", ".4f"),
    "crps": ("CRPS", ".4f"),
    "log_score": ("Log score", "z.2f"),
    "cde_loss": ("CDE loss", "z.2f"),
    "qq_distance": ("Q-Q", ".3f"),
    "ks_pit": ("KS of PIT", ".3f"),
    "within_68": ("In 68% interval", ".1%"),
    "n_failed": ("No value", ",d"),
    "within_80": ("In 80% region", ".1%"),
    "output_crps": ("Output's CRPS", ".4f"),
    "gain": ("Gain", "+z.4f"),
    "gain_error": ("Its error", ".4f"),
    "outliers_low": ("From", ".1%"),
    "outliers_high": ("To", ".1%"),
    "target": ("Target", ".0%"),
    "limit": ("Limit", ".3f"),
    "kept": ("Kept", ".0%"),
    "share": ("Share", ".1%"),
    "kind": ("Class", ""),
    "called": ("Called", ",.0f"),
    "expected": ("Expected", ",.0f"),
    "label": ("Label", ""),
    "as_star": ("Called a star", ".1%"),
    "as_galaxy": ("A galaxy", ".1%"),
    "as_quasar": ("A quasar", ".1%"),
}
_SCORES = ("n", "sigma_nmad", "bias", "outliers", "outliers_015", "crps", "log_score", "cde_loss")


def lay_out(section: Section) -> dict[str, Any]:
    """Headings and rows of text for `section`. A repeat down the first column is left blank."""
    columns = section.columns()
    cells = [[_cell(value, COLUMNS[key][1]) for value in values] for key, values in columns.items()]
    first = cells[0]
    starts = [row == 0 or first[row] != first[row - 1] for row in range(len(first))]
    cells[0] = [text if start else "" for text, start in zip(first, starts, strict=True)]
    return {
        "headings": [COLUMNS[key][0] for key in columns],
        "numeric": [bool(COLUMNS[key][1]) for key in columns],
        "rows": list(zip(starts, zip(*cells, strict=True), strict=True)),
    }


def _cell(value: Any, spec: str) -> str:
    if not spec:
        return str(value)
    return format(value, spec).replace("-", "\N{MINUS SIGN}") if np.isfinite(value) else "\u2013"


def scores(study: ReportData) -> Section:
    """Every score of every method in `study`, by population."""
    caption = "Each method is scored on the sources that it has a P(z) for, so compare n first."
    return _by_population(study, study.series, (*_SCORES, "qq_distance", "ks_pit"), caption)


def against_members(study: ReportData) -> Section:
    """The CRPS of the output of `study` and of each rival, on the sources that both have."""
    section = Section(
        f"The mean CRPS of {study.subject} and of each rival, on the sources that both have. "
        "A gain within twice its standard error counts as level."
    )
    for name, mask in study.masks.items():
        for rival in comparisons(study, mask):
            section.add(population=name, **rival._asdict())
    if not len(section):
        raise MissingData("It needs two or more members, or files, that share sources.")
    return section


def against_columns(study: ReportData) -> Section:
    """Each column of photo-z that `study` compares, above the output on the same sources."""
    section = Section(
        f"Each column of photo-z, and below it {study.subject}, on the sources that both have a "
        "value for. A column whose code learned from these spectra looks better than it is."
    )
    table = metrics.compare(study.validation)
    if not table:
        raise MissingData("It needs columns of other photo-z, named in [compare].")
    keys = ("n", "sigma_nmad", "bias", "outliers", "outliers_015", "within_68")
    for population, name in product(study.masks, table):
        if (theirs := table[name][population])["n"]:
            failed = np.count_nonzero(study.masks[population] & ~study.output.method.present)
            ours = theirs["output"] | {"n_failed": failed}
            for method, found in ((name, theirs), (study.output.name, ours)):
                figures = {key: found.get(key, np.nan) for key in (*keys, "n_failed")}
                section.add(population=population, method=method, **figures)
    return section


def switch(study: ReportData) -> Section:
    """The clipped scatter and outliers of each consensus and baseline in `study`."""
    rivals = [series for series in study.series if series.method.role in ("consensus", "baseline")]
    if not any(series.method.role == "baseline" for series in rivals):
        raise MissingData("It needs a run with both template fits and trained estimators.")
    caption = (
        "Each consensus beside the baselines, which are other ways to merge the same members and "
        "are only scored. The 95%-clipped scatter is the measure of Brodwin et al. (2006)."
    )
    return _by_population(study, rivals, ("n", "clipped_scatter", "outliers"), caption)


def reweighted(study: ReportData) -> Section:
    """The scores of `study`, with its sources weighted to resemble the catalogue."""
    all_weights, how = study.reweighting
    section = Section(
        "The scores with each source weighted by how common its magnitude and colours are in the "
        f"whole catalogue. {how} No weight can stand in for sources that are unlike all "
        "of those with spectra, so the catalogue may do worse still."
    )
    for name, mask in study.masks.items():
        for series, rows in study.featured_in(np.flatnonzero(mask & (all_weights > 0))):
            weights, errors = all_weights[rows], series.errors[rows]
            section.add(
                population=name,
                method=series.name,
                n=len(rows),
                effective_n=weights.sum() ** 2 / np.sum(weights**2),
                sigma_nmad=metrics.NMAD_SCALE * weighted_median(np.abs(errors), weights),
                bias=weighted_median(errors, weights),
                outliers=np.average(np.abs(errors) > metrics.OUTLIER_LIMIT, weights=weights),
                crps=np.average(series.method.rows["crps"][rows], weights=weights),
            )
    return section


def _by_population(
    study: ReportData, compared: Sequence[Series], keys: Sequence[str], caption: str
) -> Section:
    section = Section(caption)
    for name, series in product(study.masks, compared):
        if (found := study.scores[series, name])["n"]:
            section.add(population=name, method=series.name, **{key: found[key] for key in keys})
    return section

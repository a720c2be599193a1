"""Flags, the worst outliers, and how much each member counts."""

from __future__ import annotations

import numpy as np

from photzplug.metrics import figures as metrics
from photzplug.model.flags import Flag
from photzplug.report import drawing
from photzplug.report.drawing import plain, sheet, title
from photzplug.report.report_data import LEAST_ROWS, NO_TREND, ReportData
from photzplug.report.section import MissingData, Section, flag_label
from photzplug.report.single import draw_sources
from photzplug.report.statistics import split
from photzplug.report.trends import medians

N_WORST = 6


def member_shares(study: ReportData) -> Section:
    """Each member's mean share in the output of `study`, against magnitude or else redshift."""
    shares = study.validation.trust
    members = [series for series in study.members if series.method.name in shares]
    if len(members) < 2:
        raise MissingData("It needs a consensus of two or more members, fitted on spectra.")
    try:
        x, key, x_label = study.magnitude, "magnitude", study.magnitude_label
    except MissingData:
        x, key, x_label = study.z, "z_spec", drawing.Z_SPEC
    groups = {n: split(study.output.among(rows), x) for n, rows in study.trend_groups.items()}
    if not (groups := {name: bins for name, bins in groups.items() if bins}):
        raise MissingData(NO_TREND)
    legend = [(plain(s.name), {"color": s.style["color"], "linewidth": 6}) for s in members]
    figure, panels = sheet(len(groups), 2, x_label, "Mean share", legend)
    section = Section(
        "Each member's share in the output. It counts as 0 where the member has no P(z).", figure
    )
    for axes, (name, bins) in zip(panels, groups.items(), strict=True):
        centres, sizes = medians(x, bins), np.array([len(rows) for rows in bins], int)
        starts = np.array([x[rows[0]] for rows in bins])
        below, widths = np.zeros(len(bins)), np.array([np.ptp(x[rows]) for rows in bins])
        for series in members:
            share = np.nan_to_num(shares[series.method.name])
            means = np.array([share[rows].mean() for rows in bins])
            if means.any():
                colour = series.style["color"]
                axes.bar(starts, means, widths, below, align="edge", fc=colour, ec="white", lw=0.4)
                below = below + means
                section.add(
                    population=name, method=series.name, **{key: centres}, n=sizes, share=means
                )
        title(axes, name, sizes.sum())
        axes.set_ylim(0, 1)
    return section


def flag_table(study: ReportData) -> Section:
    """How many sources of `study` have each flag, and how many of those are outliers."""
    flags = study.validation.flags
    if flags is None:
        raise MissingData("It needs the flags of a photzplug output.")
    section = Section(
        "How many of the scored sources have each flag, and how often those are outliers."
    )
    names = {flag: flag_label(flag) for flag in Flag}
    for bit, label in [(0, "none"), *names.items()]:
        chosen = np.flatnonzero(flags & int(bit) if bit else flags == 0)
        rows = study.output.among(chosen)
        section.add(
            flag=label,
            n=len(chosen),
            share=len(chosen) / len(flags),
            outliers=study.output.is_outlier[rows].mean() if len(rows) >= LEAST_ROWS else np.nan,
        )
    return section


def worst_outliers(study: ReportData) -> Section:
    """The members' P(z) of the sources with the largest errors in `study`."""
    explain, sizes = study.explain, np.nan_to_num(np.abs(study.output.errors))
    wrong = np.flatnonzero(sizes > metrics.OUTLIER_LIMIT)
    if not len(wrong):
        raise MissingData("There are no outliers to show.")
    rows = np.sort(wrong[np.argsort(-sizes[wrong])[:N_WORST]])
    styles = {series.method.name: series.style for series in study.members}
    caption = (
        f"The {len(rows)} largest errors of the {len(wrong):,} outliers. Each curve is scaled to "
        "its own peak. Where all members agree on another redshift, check the spectrum and the "
        "match to it."
    )
    return draw_sources(explain(rows), study.output.name, styles, caption)

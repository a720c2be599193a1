"""Quality cuts, flags, and how much each member counts."""

from __future__ import annotations

import numpy as np

from photzplug.metrics import figures as metrics
from photzplug.model.flags import Flag
from photzplug.report import drawing
from photzplug.report.drawing import OUTLIERS, Style, plain, sheet, start_at_zero, title
from photzplug.report.report_data import LEAST_ROWS, ReportData
from photzplug.report.section import MissingData, Section, flag_label
from photzplug.report.single import draw_sources
from photzplug.report.statistics import split
from photzplug.report.trends import medians

N_WORST = 6
KEPT_SHARES = np.linspace(1, 0.1, 46)
WIDTH_68 = "(z_u68 - z_l68) / (1 + z1_median)"
_CUT_STYLES: dict[str, Style] = {
    "68% width": {"linestyle": "-"},
    "primary peak's width": {"linestyle": "--"},
    "primary peak's area": {"linestyle": ":"},
}
_UNFLAGGED: Style = {"marker": "o", "linestyle": "", "color": drawing.BLACK, "mfc": "white"}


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
    legend = [(plain(s.name), {"color": s.style["color"], "linewidth": 6}) for s in members]
    figure, panels = sheet(len(study.broad_groups), 2, x_label, "Mean share", legend)
    section = Section(
        "Each member's share in the output. It counts as 0 where the member has no P(z).", figure
    )
    for axes, (name, group) in zip(panels, study.broad_groups.items(), strict=True):
        bins = split(study.output.among(group), x)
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
        title(axes, name, len(group))
        axes.set_ylim(0, 1)
    return section


def cuts(study: ReportData) -> Section:
    """The outliers of `study` against the share of sources that each quality cut keeps."""
    flags, groups = study.validation.flags, study.broad_groups
    styles = {name: {**study.output.style, **style} for name, style in _CUT_STYLES.items()}
    legend = [*styles.items(), *([] if flags is None else [("flags = 0", _UNFLAGGED)])]
    figure, panels = sheet(len(groups), 2, "Sources kept (%)", OUTLIERS, legend)
    section = Section(
        f"Outliers of {study.subject} among the sources that pass a cut, which tightens from "
        "right to left. Widths are divided by 1 + z. The lowest curve is the best cut.",
        figure,
    )
    for axes, (name, group) in zip(panels, groups.items(), strict=True):
        rows = study.output.among(group)
        title(axes, name, len(rows))
        if not len(rows):
            continue
        wrong = _wrong(study, rows)
        for (cut, style), doubt in zip(styles.items(), _doubts(study, rows), strict=True):
            limits, kept, outliers = _tighten(doubt, wrong, KEPT_SHARES)
            axes.plot(100 * kept, 100 * outliers, **style)
            section.add(
                population=name, cut=cut, limit=np.abs(limits), kept=kept, outliers=outliers
            )
        if flags is not None and (clean := flags[rows] == 0).any():
            share, rate = clean.mean(), wrong[clean].mean()
            axes.plot(100 * share, 100 * rate, clip_on=False, **_UNFLAGGED)
            section.add(population=name, cut="flags = 0", limit=0.0, kept=share, outliers=rate)
        axes.set_xlim(0, 100)
        start_at_zero(axes, 1)
    return section


def cut_table(study: ReportData) -> Section:
    """The limits on the 68% width that keep round shares of `study`, and their outliers."""
    section = Section(
        f"Keep the sources with {WIDTH_68} up to the limit. Fainter sources than these have wider "
        "P(z), so a cut will usually keep less of the whole catalogue."
    )
    for name, group in study.broad_groups.items():
        if len(rows := study.output.among(group)):
            shares = np.array([1, 0.9, 0.75, 0.5])
            limits, kept, outliers = _tighten(_doubts(study, rows)[0], _wrong(study, rows), shares)
            sizes = np.round(kept * len(rows)).astype(int)
            section.add(population=name, limit=limits, n=sizes, kept=kept, outliers=outliers)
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
            outliers=_wrong(study, rows).mean() if len(rows) >= LEAST_ROWS else np.nan,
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


def _wrong(study: ReportData, rows: np.ndarray) -> np.ndarray:
    return np.abs(study.output.errors[rows]) > metrics.OUTLIER_LIMIT


def _doubts(study: ReportData, rows: np.ndarray) -> list[np.ndarray]:
    """What each of `_CUT_STYLES` cuts on. Larger is worse."""
    summary = study.output.method.rows
    stretch = 1 + summary["z1_median"][rows]
    return [
        (summary["z_u68"][rows] - summary["z_l68"][rows]) / stretch,
        (summary["z1_max"][rows] - summary["z1_min"][rows]) / stretch,
        -summary["z1_area"][rows].round(2),  # single peaks all hold 0.8, and differ by rounding
    ]


def _tighten(
    doubt: np.ndarray, wrong: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The limits that keep about these shares, the shares that they do keep, and their outliers."""
    order = np.argsort(doubt)
    limits = np.quantile(doubt, shares, method="higher")
    n_kept = np.searchsorted(doubt[order], limits, side="right")
    return limits, n_kept / len(doubt), np.cumsum(wrong[order])[n_kept - 1] / n_kept

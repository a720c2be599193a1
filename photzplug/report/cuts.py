"""What each quality cut keeps, and how many of those sources are outliers."""

from __future__ import annotations

import numpy as np

from photzplug.data.sources import ALL
from photzplug.report import drawing
from photzplug.report.drawing import OUTLIERS, Style, sheet, start_at_zero, title
from photzplug.report.report_data import LEAST_IN_PANEL, LEAST_ROWS, ReportData
from photzplug.report.section import MissingData, Section
from photzplug.report.statistics import binomial_interval

KEPT_SHARES = np.linspace(1, 0.1, 46)
TARGETS = (0.01, 0.02, 0.05)
WIDTH_68 = "(z_u68 - z_l68) / (1 + z1_median)"
_STYLES: dict[str, Style] = {
    "p_outlier": {"color": drawing.BLACK, "linewidth": 1.4},
    "68% width": {"color": drawing.BLUE, "linewidth": 1.0},
    "primary peak's width": {"color": drawing.VERMILION, "linewidth": 1.0, "linestyle": "--"},
    "primary peak's area": {"color": drawing.GREY, "linewidth": 1.0, "linestyle": ":"},
}
_UNFLAGGED: Style = {"marker": "o", "linestyle": "", "color": drawing.BLACK, "mfc": "white"}


def curves(study: ReportData) -> Section:
    """The outliers of `study` against the share of sources that each quality cut keeps."""
    flags, groups, doubts = study.validation.flags, study.broad_groups, _doubts(study)
    legend = [(cut, _STYLES[cut]) for cut in doubts]
    legend += [] if flags is None else [("flags = 0", _UNFLAGGED)]
    figure, panels = sheet(len(groups), 2, "Sources kept (%)", OUTLIERS, legend)
    first = next(iter(doubts))
    section = Section(
        f"Outliers of {study.subject} among the sources that pass a cut, which tightens from "
        "right to left. Widths are divided by 1 + z. The lowest curve is the best cut. The band, "
        f"which is for the cut on {first}, and the bar are 68% binomial intervals.",
        figure,
    )
    for axes, (name, group) in zip(panels, groups.items(), strict=True):
        rows = study.output.among(group)
        title(axes, name, len(rows))
        if len(rows) < LEAST_IN_PANEL:
            drawing.leave_blank(axes)
            continue
        shares = KEPT_SHARES[KEPT_SHARES * len(rows) >= LEAST_ROWS]
        wrong = study.output.is_outlier[rows]
        for cut, doubt in doubts.items():
            limits = np.quantile(doubt[rows], shares, method="higher")
            found = _passing(doubt[rows], wrong, limits)
            x, low, high = (100 * found[key] for key in ("kept", "outliers_low", "outliers_high"))
            axes.plot(x, 100 * found["outliers"], **_STYLES[cut])
            if cut == first:
                axes.fill_between(x, low, high, color=_STYLES[cut]["color"], alpha=0.13, lw=0)
            section.add(population=name, cut=cut, limit=np.abs(limits), **found)
        if flags is not None and (flags[rows] == 0).sum() >= LEAST_ROWS:
            found = _passing(flags[rows], wrong, np.zeros(1))
            x, low, high = (100 * found[key] for key in ("kept", "outliers_low", "outliers_high"))
            axes.vlines(x, low, high, drawing.BLACK, linewidth=0.7)
            axes.plot(x, 100 * found["outliers"], clip_on=False, **_UNFLAGGED)
            section.add(population=name, cut="flags = 0", limit=0.0, **found)
        axes.set_xlim(0, 100)
        start_at_zero(axes, drawing.LEAST_PERCENT)
    return section


def for_targets(study: ReportData) -> Section:
    """The limits on p_outlier that should leave 1%, 2% and 5% of outliers in `study`."""
    if (chances := _doubts(study).get("p_outlier")) is None:
        raise MissingData("It needs p_outlier, which a run or a merge with a field scores.")
    section = Section(
        "Keep the sources with p_outlier up to the limit. It is where their mean p_outlier reaches "
        "the target, so the outliers that were then counted, with their 68% interval, are a check. "
        "Among fainter sources a limit keeps fewer, and their mean is nearer to it."
    )
    for name, group in {ALL: study.all_rows, **study.broad_groups}.items():
        rows = study.output.among(group)
        limits = np.arange(1001) / 1000  # as the table prints them
        found = _passing(chances[rows], study.output.is_outlier[rows], limits)
        expected = _passing(chances[rows], chances[rows], limits)["outliers"]
        for target in TARGETS if len(rows) else ():
            place = np.flatnonzero(~(expected > target)).max(initial=0)
            row = {key: values[place] for key, values in found.items()}
            limit = limits[place] if row["n"] else np.nan
            section.add(population=name, target=target, limit=limit, **row)
    return section


def on_width(study: ReportData) -> Section:
    """The limits on the 68% width that keep round shares of `study`, and their outliers."""
    section = Section(
        f"Keep the sources with {WIDTH_68} up to the limit. Fainter sources than these have wider "
        "P(z), so a cut will usually keep less of the whole catalogue. The outliers' interval is "
        "of 68%."
    )
    widths = _doubts(study)["68% width"]
    for name, group in study.broad_groups.items():
        if len(rows := study.output.among(group)):
            limits = np.quantile(widths[rows], [1, 0.9, 0.75, 0.5], method="higher")
            found = _passing(widths[rows], study.output.is_outlier[rows], limits)
            section.add(population=name, limit=limits, **found)
    return section


def _doubts(study: ReportData) -> dict[str, np.ndarray]:
    """What each cut is on. Larger is worse."""
    summary = study.output.method.rows
    stretch = 1 + summary["z1_median"]
    return {
        **({"p_outlier": summary["p_outlier"]} if "p_outlier" in summary else {}),
        "68% width": (summary["z_u68"] - summary["z_l68"]) / stretch,
        "primary peak's width": (summary["z1_max"] - summary["z1_min"]) / stretch,
        # Single peaks all hold 0.8, and differ only by rounding.
        "primary peak's area": -summary["z1_area"].round(2),
    }


def _passing(doubt: np.ndarray, wrong: np.ndarray, limits: np.ndarray) -> dict[str, np.ndarray]:
    """The number and share of sources up to each limit, and the mean of `wrong` among them."""
    order = np.argsort(doubt)
    n_kept = np.searchsorted(doubt[order], limits, side="right")
    outliers = np.r_[np.nan, np.cumsum(wrong[order])][n_kept] / np.maximum(n_kept, 1)
    low, high = binomial_interval(outliers, n_kept)
    found = {"n": n_kept, "kept": n_kept / max(len(doubt), 1), "outliers": outliers}
    return found | {"outliers_low": low, "outliers_high": high}

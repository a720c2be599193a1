"""The plain statements that open the report."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from photzplug.data.sources import ALL
from photzplug.metrics import figures as metrics
from photzplug.model.flags import Flag
from photzplug.report.overview import Overview
from photzplug.report.report_data import ReportData
from photzplug.report.section import Section

LEAST_TO_JUDGE = 30
QQ_TOLERANCE = 0.03
QQ_NOISE = 0.75  # over the root of n: a calibrated sample stays below this 19 times in 20
CALIBRATED, UNJUDGED = "calibrated", "too few to judge"


class Comparison(NamedTuple):
    """The output against one member, on the rows that both have."""

    method: str
    n: int
    crps: float
    output_crps: float
    gain: float
    gain_error: float
    result: str


def comparisons(study: ReportData, mask: np.ndarray) -> list[Comparison]:
    """The output of `study` against each member that shares enough of the rows in `mask`."""
    if not study.has_rivals:
        return []
    found = []
    ours = study.output.method.rows["crps"]
    for series in study.members:
        theirs = series.method.rows["crps"]
        shared = mask & np.isfinite(ours + theirs)
        if (n_rows := int(shared.sum())) < LEAST_TO_JUDGE:
            continue
        gains = theirs[shared] - ours[shared]
        gain, error = gains.mean(), gains.std(ddof=1) / np.sqrt(n_rows)
        # The floor keeps rounding from deciding between two copies of one P(z).
        result = "level" if abs(gain) <= 2 * error + 1e-6 else "better" if gain > 0 else "worse"
        means = theirs[shared].mean(), ours[shared].mean()
        found.append(Comparison(series.name, n_rows, *means, gain, error, result))
    return found


def judge_calibration(levels: np.ndarray) -> str:
    """A word or two on whether the credible `levels` of the true redshifts are uniform."""
    if len(levels) < LEAST_TO_JUDGE:
        return UNJUDGED
    if metrics.qq_distance(levels) <= max(QQ_TOLERANCE, QQ_NOISE / np.sqrt(len(levels))):
        return CALIBRATED
    # The area under the Q-Q curve up to the level that is judged, against the diagonal's.
    area = np.maximum(metrics.QQ_RANGE - levels, 0).mean()
    return "overconfident" if area < metrics.QQ_RANGE**2 / 2 else "too cautious"


def headline_scores(study: ReportData) -> Section:
    """The main scores of the output of `study`, by population."""
    section = Section()
    for name in study.masks:
        if (found := study.scores[study.output, name])["n"]:
            levels = _levels(study, name)
            section.add(
                population=name,
                **{key: found[key] for key in ("n", "sigma_nmad", "bias", "outliers", "crps")},
                within_80=np.mean(levels <= 0.8),
                calibration=judge_calibration(levels),
            )
    return section


def statements(study: ReportData) -> dict[str, str]:
    """The sentences on `study` that open the report, by topic."""
    return {
        "Accuracy": _accuracy(study),
        "Against its members" if study.combined else "Against the others": _contest(study),
        "Calibration": _calibration(study),
        "Coverage": _coverage(study),
    }


def unscored_statements(study: ReportData | None, overview: Overview) -> dict[str, str]:
    """What can be said of an `overview` when the spectra in `study`, if any, are too few."""
    said = {"Accuracy": "It is not known: no source has both a P(z) and a spectrum."}
    if study and len(rows := study.output.among(study.all_rows)):
        z, found = study.z[rows], study.output.method.rows
        inside = (found["z_l68"][rows] <= z) & (z <= found["z_u68"][rows])
        wrong = np.abs(study.output.errors[rows]) > metrics.OUTLIER_LIMIT
        said["Accuracy"] = (
            f"Fewer than {LEAST_TO_JUDGE} spectra are too few to judge it. "
            f"Held-out sources: {len(rows)}. Inside their central 68% interval: {inside.sum()}. "
            f"Outliers: {wrong.sum()}."
        )
    shares = (f"{name} for {n / len(overview):.1%}" for name, n in overview.member_counts.items())
    said["Members"] = f"P(z) come from {_listed(shares)} of the sources."
    if len(widths := overview.widths[np.isfinite(overview.widths)]):
        said["Stated precision"] = (
            f"The central 68% interval has a median width of {np.median(widths):.3f} (1 + z), and "
            f"{np.mean(overview.columns['flags'] == 0):.1%} of the sources have no flag."
        )
    return said


def photometry_statements(overview: Overview) -> dict[str, str]:
    """How the bands of `overview` agree with its SED models, if it has any."""
    sentences = []
    for name, fit in overview.fits.items():
        bands, used = np.array(fit.bands), fit.offsets["error_scale"] > 0
        worst = np.argmax(np.abs(fit.offsets["offset"]) * used)
        sentences.append(
            f"{name} fits {used.sum()} bands, and their largest offset is "
            f"{fit.offsets['offset'][worst]:+z.2f} mag, in {bands[worst]}."
        )
        if not used.all():
            sentences.append(f"It could not reconcile {_listed(bands[~used])} with the others.")
        if name in overview.chi_squares:
            median = np.nanmedian(overview.chi_squares[name])
            sentences.append(f"The median chi-square per colour is {median:.2f}.")
    return {"Photometry": " ".join(sentences)} if sentences else {}


def _levels(study: ReportData, name: str) -> np.ndarray:
    return study.output.method.rows["level"][study.masks[name] & study.output.method.present]


def _accuracy(study: ReportData) -> str:
    found = study.scores[study.output, ALL]
    kind = "held-out sources" if study.combined else "sources with a true redshift"
    text = (
        f"On {found['n']:,} {kind}, {study.subject} has a scatter of "
        f"{found['sigma_nmad']:.3f} and {found['outliers']:.1%} outliers."
    )
    if unscored := len(study.z) - found["n"]:
        text += f" It has no P(z) for {unscored:,} more."
    return text


def _contest(study: ReportData) -> str:
    if not study.has_rivals:
        return "There is only one source of P(z), so there is nothing to compare."
    if not (overall := comparisons(study, study.masks[ALL])):
        return f"Fewer than {LEAST_TO_JUDGE} sources are shared, which is too few to judge."
    phrases = {"better": "better than", "level": "level with", "worse": "worse than"}
    parts = [
        f"{phrase} {_listed(names)}"
        for result, phrase in phrases.items()
        if (names := [rival.method for rival in overall if rival.result == result])
    ]
    if len(overall) > 1 and all(rival.result == "better" for rival in overall):
        parts = ["better than both" if len(overall) == 2 else f"better than all {len(overall)}"]
    text = f"By mean CRPS on the same sources, {study.subject} is {'; '.join(parts)}."
    for name, mask in list(study.masks.items())[1:]:
        if winners := [
            rival.method for rival in comparisons(study, mask) if rival.result == "worse"
        ]:
            text += f" For {name} it is worse than {_listed(winners)}."
    return text


def _calibration(study: ReportData) -> str:
    levels = _levels(study, ALL)
    overall = judge_calibration(levels)
    if overall == UNJUDGED:
        return f"Fewer than {LEAST_TO_JUDGE} sources are too few to judge."
    text = (
        f"P(z) is {overall} overall: {np.mean(levels <= 0.8):.1%} of true redshifts lie in the 80% "
        f"credible region, and the Q-Q distance is {metrics.qq_distance(levels):.3f}."
    )
    for name in list(study.masks)[1:]:
        if (own := judge_calibration(_levels(study, name))) not in (overall, UNJUDGED):
            text += f" For {name} it is {own}."
    return text


def _coverage(study: ReportData) -> str:
    flags = study.validation.sample_flags
    if flags is None or not len(flags):
        return "How much of the catalogue lies outside the training data is not known here."
    outside = np.mean(flags & int(Flag.OUTSIDE_TRAINING) > 0)
    text = (
        f"{outside:.1%} of the catalogue lies outside the training data ("
        f"{len(flags):,} sources were checked)."
    )
    if outside and study.combined:
        text += f" These scores do not apply to that part, which has flag {Flag.OUTSIDE_TRAINING}."
    return text


def _listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last

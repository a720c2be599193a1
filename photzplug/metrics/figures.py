"""The figures of merit of Duncan et al. (2018b, Table 1), and a few more."""

from __future__ import annotations

from typing import Any

import numpy as np

from photzplug.metrics.classes import tabulate_classes
from photzplug.metrics.points import PointEstimates
from photzplug.metrics.validation import Scores, Validation, subsets

NMAD_SCALE = 1.48
OUTLIER_LIMIT = 0.2
QQ_RANGE = 0.8  # the paper judges calibration up to this credible level
LEAST_DENSITY = 1e-6  # keeps the log score finite where a P(z) is exactly zero


def scaled_errors(z_phot: np.ndarray, z_spec: np.ndarray) -> np.ndarray:
    """Compute the redshift errors dz = (z_phot - z_spec) / (1 + z_spec).

    Args:
        z_phot: Point estimates.
        z_spec: True redshifts.

    Returns:
        dz for each source.
    """
    return (z_phot - z_spec) / (1 + z_spec)


def sigma_nmad(errors: np.ndarray) -> float:
    """Compute the normalised median absolute deviation, as in Duncan et al. (2018b, Table 1).

    Args:
        errors: dz, from `scaled_errors`.

    Returns:
        1.48 median(|dz|). The median error is not subtracted, so a bias raises it.
    """
    return float(NMAD_SCALE * np.median(np.abs(errors)))


def outlier_share(errors: np.ndarray, limit: float = OUTLIER_LIMIT) -> float:
    """Compute the outlier fraction.

    Args:
        errors: dz, from `scaled_errors`.
        limit: The largest error that is not an outlier.

    Returns:
        The fraction of sources with |dz| > limit.
    """
    return float(np.mean(np.abs(errors) > limit))


def clipped_scatter(errors: np.ndarray) -> float:
    """Compute the scatter without the worst 5% of sources, after Brodwin et al. (2006).

    Args:
        errors: dz, from `scaled_errors`.

    Returns:
        The root mean square of the 95% of errors that are nearest zero.
    """
    kept = np.sort(np.abs(errors))[: int(np.ceil(0.95 * len(errors)))]
    return float(np.sqrt(np.mean(kept**2)))


def log_scores(density: np.ndarray) -> np.ndarray:
    """Compute the logarithmic score of each source. Smaller is better.

    Args:
        density: Each P(z) at its true redshift.

    Returns:
        -ln P(z_spec), with P no less than `LEAST_DENSITY`.
    """
    return -np.log(np.maximum(density, LEAST_DENSITY))


def cumulative_shares(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Evaluate an empirical cumulative distribution.

    Args:
        values: The sample.
        edges: Where to evaluate it.

    Returns:
        The fraction of the values that are at most each edge.
    """
    return np.searchsorted(np.sort(values), edges, side="right") / len(values)


def qq_distance(levels: np.ndarray) -> float:
    """Measure how far P(z) are from calibrated, by the Q-Q curve of Wittman et al. (2016).

    The curve F(c) is the fraction of sources whose true redshift lies in the highest posterior
    density (HPD) region of probability c. Calibrated P(z) have F(c) = c.

    Args:
        levels: The true redshifts' HPD levels, from `PDFs.credible_levels`, with no NaN.

    Returns:
        The root mean square of F(c) - c at c = 0.01, 0.02, ..., 0.8.
    """
    edges = np.linspace(0.01, QQ_RANGE, 80)
    return float(np.sqrt(np.mean((cumulative_shares(levels, edges) - edges) ** 2)))


def ks_distance(values: np.ndarray) -> float:
    """Compute the Kolmogorov-Smirnov distance from the uniform distribution on 0 to 1.

    Args:
        values: PIT values or credible levels, with no NaN.

    Returns:
        max |F(x) - x|, where F is their empirical cumulative distribution.
    """
    middles = (np.arange(len(values)) + 0.5) / len(values)
    return float(np.abs(np.sort(values) - middles).max() + 0.5 / len(values))


def measure(method: Scores, z_spec: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
    """Compute every summary score of one method, with `z1_median` as the point estimate.

    Args:
        method: Its scores for each source.
        z_spec: The true redshifts.
        chosen: A mask of the sources to use. Those with no P(z) are left out.

    Returns:
        The number of sources, `n`, and unless it is 0, the scores that docs/report.md defines.
    """
    chosen = chosen & method.present
    if not chosen.any():
        return {"n": 0}
    rows = {key: values[chosen].astype(np.float64) for key, values in method.rows.items()}
    errors = scaled_errors(rows["z1_median"], z_spec[chosen])
    return {
        **_point_scores(errors),
        "crps": float(rows["crps"].mean()),
        "log_score": float(log_scores(rows["density"]).mean()),
        "cde_loss": float(np.mean(rows["square"] - 2 * rows["density"])),
        "qq_distance": qq_distance(rows["level"]),
        "ks_hpd": ks_distance(rows["level"]),
        "ks_pit": ks_distance(rows["pit"]),
    }


def compare(validation: Validation) -> dict[str, dict[str, dict[str, Any]]]:
    """Score each compared column, and the output on just the same sources.

    Args:
        validation: The scores.

    Returns:
        By column and population: the scores of a point estimate; `n_failed`, the sources that
            the column has no value for; and under `output`, the scores of the first method.
    """
    z_spec, table = validation.sources.z_spec, {}
    ours = [
        PointEstimates(m.name, m.rows["z1_median"], m.rows["z_l68"], m.rows["z_u68"])
        for m in validation.methods[:1]
    ]
    for points in validation.compared:
        shared = np.all([np.isfinite(one.z) for one in (points, *ours)], axis=0)
        table[points.name] = {
            label: _measure_points(points, z_spec, mask & shared)
            | {"n_failed": int(np.isnan(points.z[mask]).sum())}
            | ({"output": _measure_points(ours[0], z_spec, mask & shared)} if ours else {})
            for label, mask in subsets(validation.sources).items()
        }
    return table


def _measure_points(
    points: PointEstimates, z_spec: np.ndarray, chosen: np.ndarray
) -> dict[str, Any]:
    if not chosen.any():
        return {"n": 0}
    points, z = points[chosen], z_spec[chosen]
    scores = _point_scores(scaled_errors(points.z.astype(np.float64), z))
    if (bounded := np.isfinite(points.low + points.high)).any():
        scores["within_68"] = float(np.mean(((points.low <= z) & (z <= points.high))[bounded]))
    return scores


def _point_scores(errors: np.ndarray) -> dict[str, float]:
    return {
        "n": len(errors),
        "sigma_nmad": sigma_nmad(errors),
        "bias": float(np.median(errors)),
        "outliers": outlier_share(errors),
        "outliers_015": outlier_share(errors, 0.15),
        "clipped_scatter": clipped_scatter(errors),
    }


def tabulate(validation: Validation) -> dict[str, Any]:
    """Summarise scores as `metrics.json` does.

    Args:
        validation: From `photzplug.evaluate`, or the `validation` of a newly fitted `Model`.

    Returns:
        Scores by role, then method, then population, as in
            `table["consensus"]["hybrid"]["all"]["sigma_nmad"]`. Beside the roles, `output` names
            the first method, `notes` lists the notes, and `compared` has any columns' scores.
    """
    sources = validation.sources
    table: dict[str, Any] = {"output": validation.methods[0].name} if validation.methods else {}
    for method in validation.methods:
        table.setdefault(method.role, {})[method.name] = {
            label: measure(method, sources.z_spec, mask) for label, mask in subsets(sources).items()
        }
    if validation.classes:
        table["classes"] = tabulate_classes(validation.classes)
    if validation.compared:
        table["compared"] = compare(validation)
    return table | {"notes": list(validation.notes)}

"""The figures of merit of Duncan et al. (2018b, Table 1), and a few more."""

from __future__ import annotations

from typing import Any

import numpy as np

from photzplug.metrics.validation import Scores, Validation, subsets

NMAD_SCALE = 1.48
OUTLIER_LIMIT = 0.2
QQ_RANGE = 0.8  # the paper judges calibration up to this credible level
LEAST_DENSITY = 1e-6  # keeps the log score finite where a P(z) is exactly zero


def scaled_errors(z_phot: np.ndarray, z_spec: np.ndarray) -> np.ndarray:
    return (z_phot - z_spec) / (1 + z_spec)


def sigma_nmad(errors: np.ndarray) -> float:
    return float(NMAD_SCALE * np.median(np.abs(errors)))


def outlier_share(errors: np.ndarray, limit: float = OUTLIER_LIMIT) -> float:
    return float(np.mean(np.abs(errors) > limit))


def clipped_scatter(errors: np.ndarray) -> float:
    """The root mean square of the 95% of errors that are smallest."""
    kept = np.sort(np.abs(errors))[: int(np.ceil(0.95 * len(errors)))]
    return float(np.sqrt(np.mean(kept**2)))


def log_scores(density: np.ndarray) -> np.ndarray:
    """-ln P(z_spec): smaller is better."""
    return -np.log(np.maximum(density, LEAST_DENSITY))


def cumulative_shares(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The share of the values that are at most each edge."""
    return np.searchsorted(np.sort(values), edges, side="right") / len(values)


def qq_distance(levels: np.ndarray) -> float:
    """The rms gap between the HPD Q-Q curve and the diagonal, at levels 0.01 to 0.8."""
    edges = np.linspace(0.01, QQ_RANGE, 80)
    return float(np.sqrt(np.mean((cumulative_shares(levels, edges) - edges) ** 2)))


def ks_distance(values: np.ndarray) -> float:
    """The Kolmogorov-Smirnov distance from the uniform distribution on 0 to 1."""
    middles = (np.arange(len(values)) + 0.5) / len(values)
    return float(np.abs(np.sort(values) - middles).max() + 0.5 / len(values))


def measure(method: Scores, z_spec: np.ndarray, chosen: np.ndarray) -> dict[str, float]:
    """Every figure, on those of the `chosen` rows that have a P(z). With none, only `n` = 0."""
    chosen = chosen & method.present
    if not chosen.any():
        return {"n": 0}
    rows = {key: values[chosen].astype(np.float64) for key, values in method.rows.items()}
    errors = scaled_errors(rows["z1_median"], z_spec[chosen])
    return {
        "n": len(errors),
        "sigma_nmad": sigma_nmad(errors),
        "bias": float(np.median(errors)),
        "outliers": outlier_share(errors),
        "outliers_015": outlier_share(errors, 0.15),
        "clipped_scatter": clipped_scatter(errors),
        "crps": float(rows["crps"].mean()),
        "log_score": float(log_scores(rows["density"]).mean()),
        "cde_loss": float(np.mean(rows["square"] - 2 * rows["density"])),
        "qq_distance": qq_distance(rows["level"]),
        "ks_hpd": ks_distance(rows["level"]),
        "ks_pit": ks_distance(rows["pit"]),
    }


def tabulate(validation: Validation) -> dict[str, Any]:
    """The content of metrics.json: figures by role, then method, then population."""
    sources = validation.sources
    table: dict[str, Any] = {"output": validation.methods[0].name}
    for method in validation.methods:
        table.setdefault(method.role, {})[method.name] = {
            label: measure(method, sources.z_spec, mask) for label, mask in subsets(sources).items()
        }
    return table | {"notes": list(validation.notes)}

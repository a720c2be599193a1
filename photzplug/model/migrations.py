"""Bringing the tree of an older model file up to today's format, one version at a time.

Every number here is the value that its format used, and must never follow a retuning.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from photzplug.data.sources import AB_ZERO_POINT, MAGS_PER_LN_FLUX
from photzplug.inputs.field_files import FieldFiles
from photzplug.model.encoding import decode, encode
from photzplug.model.novelty import Novelty
from photzplug.zero_points.reference import MOST_ERROR, ZeroPoints

Node = dict[str, Any]

_TAGS_OF_FORMAT_1 = {
    "Model": "model",
    "MemberInfo": "member",
    "Coverage": "novelty",
    "Folds": "folds",
    "Chain": "chain",
    "Calibration": "member_calibration",
    "Consensus": "consensus",
    "Recalibration": "consensus_calibration",
}
_CONSTANTS_OF_FORMAT_1: dict[str, Node] = {
    "model": {
        "end_tolerance": 0.03,
        "flag_rules": {
            "type": "flag_rules",
            "fields": {
                "least_agreement": 0.02,
                "least_second_peak": 0.1,
                "most_prior_overlap": 0.8,
                "least_bands": 4,
                "most_off_grid": 0.2,
                "most_past_spectra": None,
            },
        },
    },
    "novelty": {"mags_per_novelty": 0.5},
    "consensus_calibration": {"floor": 3e-4, "fading": 0.0},
}
_CONTEXT_LIMITS_OF_FORMAT_1 = [0.1, 2.0, 30.0]
# It learned no ranges, so only impossible photometry is refused.
_RANGES_OF_FORMAT_1 = {
    "z_spec": {"fills": [9.0, 10.0]},
    "rules": {
        "vega_offsets": {"w1": 2.699, "w2": 3.339, "w3": 5.174, "w4": 6.620}
        | {"ch1": 2.79, "ch2": 3.26, "ch3": 3.73, "ch4": 4.40},
        "softenings": {"u": 1.4e-10, "g": 0.9e-10, "r": 1.2e-10, "i": 1.8e-10, "z": 7.4e-10},
        "sigma_of_value": 2.0,
        "sigma_of_error": 1.0,
        "faintest": 50.0,
        "brightest_limit": 10.0,
        "negative_snr": 30.0,
        "clear_snr": 3.0,
        "lone_excess": 300.0,
        "brightest_stars": 1.4e9,
        "bright_margin": 100.0,
        "least_error": 1e-8,
    },
}


def migrate(tree: Node, arrays: list[np.ndarray], version: int) -> None:
    """Change the tree of a file of that format version in place."""
    for step in _STEPS[version - 1 :]:
        step(tree, arrays)


def _from_format_1(node: Any, arrays: list[np.ndarray]) -> None:
    if isinstance(node, list):
        for item in node:
            _from_format_1(item, arrays)
    elif isinstance(node, dict) and node["type"] == "plugin":
        node["state_version"] = 1
    elif isinstance(node, dict) and node["type"] in _TAGS_OF_FORMAT_1:
        fields = node["fields"]
        _from_format_1(list(fields.values()), arrays)
        node["type"] = tag = _TAGS_OF_FORMAT_1[node["type"]]
        fields.update(_CONSTANTS_OF_FORMAT_1.get(tag, {}))
        if tag == "member":
            fields["may_have_seen_any"] = fields.pop("unvouched")
        elif tag == "folds":
            node["fields"] = _known_by_id_or_print(fields, arrays)
        elif tag == "consensus_calibration":
            fields["scales"] += _CONTEXT_LIMITS_OF_FORMAT_1
        elif tag == "model":
            fields["spec"]["settings"]["ranges"] = _RANGES_OF_FORMAT_1
            files = FieldFiles.named_in(decode(fields["settings"], arrays))
            fields["files"] = encode(files, arrays)
            del fields["median_magnitudes"]
            bands = list(fields["spec"]["settings"].get("bands", {}))
            zero_points = zero_points_of_format_1(decode(fields["coverage"], arrays), bands)
            fields["zero_points"] = encode(zero_points, arrays)
    elif isinstance(node, dict):
        _from_format_1(node.get("items"), arrays)


def _known_by_id_or_print(fields: Node, arrays: list[np.ndarray]) -> Node:
    """Format 1 listed ids and fingerprints apart, so each source becomes one row of each."""
    by_id, prints, by_print = (
        decode(fields[key], arrays) for key in ("id_folds", "prints", "print_folds")
    )
    known = {"ids": fields["ids"], "prints": encode(np.pad(prints, (len(by_id), 0)), arrays)}
    return {
        "known": {"type": "known_sources", "fields": known},
        "folds": encode(np.r_[by_id, by_print], arrays),
        "n_sources": len(by_id),
    }


def zero_points_of_format_1(novelty: Novelty, bands: Sequence[str]) -> ZeroPoints | None:
    """From the training sources that such a model keeps. It flags no row."""
    if novelty.landmarks is None or novelty.softening is None:
        return None
    points = novelty.landmarks[: len(bands)].T.astype(float) / -2
    features = np.where(points == 0, np.nan, points) * novelty.scale + novelty.centre
    anchor = bands.index(next(iter(novelty.offsets)))
    colours = features[:, :-1]
    bluer = -np.cumsum(colours[:, :anchor][:, ::-1], axis=1)[:, ::-1]
    redder = np.cumsum(colours[:, anchor:], axis=1)
    asinh = np.hstack([bluer, np.zeros((len(points), 1)), redder]) + features[:, -1:]
    sigmas = np.sinh(-asinh / MAGS_PER_LN_FLUX)
    errors = MAGS_PER_LN_FLUX / np.where(sigmas > MAGS_PER_LN_FLUX / MOST_ERROR, sigmas, np.nan)
    magnitudes = AB_ZERO_POINT + 2.5 * np.log10(errors / MAGS_PER_LN_FLUX / novelty.softening)
    found = ZeroPoints.learn(
        bands, magnitudes, errors, np.isfinite(sigmas), np.random.default_rng(0)
    )
    # These few sources all have spectra, so they cover less of colour space, and
    # say nothing of how the catalogue's magnitudes are spread.
    return found and replace(
        found,
        row_limit=0.0,
        least_shift=0.45,
        gross_spike=0.75,
        gross_shift=0.75,
        gross_step=0.95,
        least_share=0.85,
        likeness=0.0,
        unit_shift=6.0,
    )


_STEPS: list[Callable[[Any, list[np.ndarray]], None]] = [_from_format_1]

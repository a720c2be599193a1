"""Bringing the tree of an older model file up to today's format, one version at a time.

Every number here is the value that its format used, and must never follow a retuning.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from photzplug.field_files import FieldFiles
from photzplug.model_encoding import decode, encode
from photzplug.scale import ZeroPoints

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
            },
        },
    },
    "novelty": {},
    "consensus_calibration": {"floor": 3e-4},
}
_IRAC_VEGA_OFFSETS_OF_FORMAT_1 = {"ch1": 2.79, "ch2": 3.26, "ch3": 3.73, "ch4": 4.40}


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
        if tag == "folds":
            node["fields"] = _known_by_id_or_print(fields, arrays)
        elif tag == "model":
            for name, band in fields["spec"]["settings"].get("bands", {}).items():
                if (
                    band.get("system") == "vega"
                    and name.casefold() in _IRAC_VEGA_OFFSETS_OF_FORMAT_1
                ):
                    band.setdefault("vega_offset", _IRAC_VEGA_OFFSETS_OF_FORMAT_1[name.casefold()])
            files = FieldFiles.named_in(decode(fields["settings"], arrays))
            fields["files"] = encode(files, arrays)
            del fields["median_magnitudes"]
            bands = list(fields["spec"]["settings"].get("bands", {}))
            zero_points = ZeroPoints.from_coverage(decode(fields["coverage"], arrays), bands)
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


_STEPS: list[Callable[[Any, list[np.ndarray]], None]] = [_from_format_1]

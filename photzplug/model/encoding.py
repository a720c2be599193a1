"""A model as a JSON tree and a list of arrays. Only the records that are listed here are built."""

from __future__ import annotations

import dataclasses
import json
from typing import Any, TypeVar

import numpy as np

from photzplug.catalog import CatalogSpec
from photzplug.config.labels import Labels
from photzplug.contracts import Plugin
from photzplug.data.filter_curve import FilterCurve
from photzplug.data.grid import Grid
from photzplug.errors import ModelError, PluginError
from photzplug.inputs.column_scales import ColumnScale
from photzplug.inputs.field_files import FieldFiles
from photzplug.inputs.identity import KnownSources
from photzplug.model.chain import Chain, Consensus, MemberInfo
from photzplug.model.classes import Classes
from photzplug.model.consensus_calibration import ConsensusCalibration
from photzplug.model.flags import FlagRules
from photzplug.model.folds import Folds
from photzplug.model.member_calibration import MemberCalibration
from photzplug.model.model import Model
from photzplug.model.novelty import Novelty
from photzplug.model.outliers import OutlierCalibration
from photzplug.plugin_host import options
from photzplug.plugin_host.kinds import KINDS, kind_of
from photzplug.plugin_host.registry import registry
from photzplug.zero_points import ZeroPoints

P = TypeVar("P", bound=Plugin)

# The tags and each record's fields are the file format: a test pins them. Classes may be renamed.
RECORDS: dict[str, type] = {
    "model": Model,
    "member": MemberInfo,
    "novelty": Novelty,
    "zero_points": ZeroPoints,
    "column_scale": ColumnScale,
    "folds": Folds,
    "known_sources": KnownSources,
    "field_files": FieldFiles,
    "flag_rules": FlagRules,
    "filter_curve": FilterCurve,
    "classes": Classes,
    "labels": Labels,
    "chain": Chain,
    "member_calibration": MemberCalibration,
    "consensus": Consensus,
    "consensus_calibration": ConsensusCalibration,
    "outlier_calibration": OutlierCalibration,
}
_TAGS = {record: tag for tag, record in RECORDS.items()}


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON in which every object is a dict with a "type". Arrays are appended to `arrays`."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"type": "tuple", "items": encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"type": "dict", "items": encode([list(pair) for pair in value.items()], arrays)}
    # A subclass would lose its mask or its unit.
    if type(value) is np.ndarray and value.dtype.kind in "biufSU":
        if value.dtype.kind == "U":
            arrays.append(np.strings.encode(value, "utf-8").astype("S"))
            return {"type": "text", "index": len(arrays) - 1}
        # What the folds share is saved once.
        index = next((i for i, saved in enumerate(arrays) if saved is value), len(arrays))
        arrays[index : index + 1] = [value]
        return {"type": "array", "index": index}
    if isinstance(value, Grid):
        return {"type": "grid", "z": encode(value.z, arrays)}
    if isinstance(value, CatalogSpec):
        return {
            "type": "catalog",
            "settings": value.to_dict(),
            "filters": encode(value.filters, arrays),
        }
    if isinstance(value, Plugin):
        return _encode_plugin(value, arrays)
    if tag := _TAGS.get(type(value)):
        fields = {f.name: encode(getattr(value, f.name), arrays) for f in dataclasses.fields(value)}
        return {"type": tag, "fields": fields}
    kind = f" of {value.dtype}" if type(value) is np.ndarray else ""
    raise TypeError(f"a {type(value).__name__}{kind}")


def decode(node: Any, arrays: list[np.ndarray]) -> Any:
    match node:
        case list():
            return [decode(item, arrays) for item in node]
        case {"type": "tuple"}:
            return tuple(decode(node["items"], arrays))
        case {"type": "dict"}:
            return dict(decode(node["items"], arrays))
        case {"type": "array"}:
            return np.asarray(arrays[node["index"]])
        case {"type": "text"}:
            return np.strings.decode(arrays[node["index"]], "utf-8").astype("U")
        case {"type": "grid"}:
            return Grid(decode(node["z"], arrays))
        case {"type": "catalog"}:
            filters = decode(node["filters"], arrays) if "filters" in node else {}
            return dataclasses.replace(CatalogSpec.parse(node["settings"]), filters=filters)
        case {"type": "plugin"}:
            return _decode_plugin(node, arrays)
        case dict():
            fields = {name: decode(item, arrays) for name, item in node["fields"].items()}
            return RECORDS[node["type"]](**fields)
    return node


def _encode_plugin(plugin: Plugin, arrays: list[np.ndarray]) -> dict[str, Any]:
    kind, learned = kind_of(type(plugin)), {}
    packages = [o.package for o in registry.named(kind, plugin.name) if o.plugin is type(plugin)]
    for key in filter(is_learned, vars(plugin)):
        try:
            learned[key] = encode(getattr(plugin, key), arrays)
        except TypeError as error:
            raise PluginError(
                f"the plugin {plugin.name!r} cannot be saved: {key} holds {error}. What it learns "
                "must be arrays, numbers, text, or lists and dicts of them"
            ) from None
    return {
        "type": "plugin",
        "kind": KINDS[kind],
        "name": plugin.name,
        "package": packages[0] if packages else type(plugin).__module__,
        "state_version": plugin.state_version,
        "options": options.dump(plugin),
        "learned": learned,
    }


def _decode_plugin(node: dict[str, Any], arrays: list[np.ndarray]) -> Plugin:
    kind = {label: kind for kind, label in KINDS.items()}[node["kind"]]
    name, package = node["name"], node["package"]
    if not any(offer.plugin.name == name for offer in registry.named(kind, name)):
        fix = "name it with --plugin" if package.endswith(".py") else "install or register it"
        broken = "".join(
            f". It failed to load: {why}"
            for who, why in registry.broken.items()
            if who.startswith(package)
        )
        raise PluginError(
            f"the model needs the {node['kind']} {name!r} from {package}; {fix}{broken}"
        )
    cls, learned = registry.find(kind, name).plugin, _learned(node, arrays)
    settings = dict(node["options"])
    if node["state_version"] > cls.state_version:
        raise ModelError(
            f"its {node['kind']} {name!r} was saved by a newer version of {package}; upgrade that"
        )
    for version in range(node["state_version"], cls.state_version):
        cls.upgrade_state(version, settings, learned)
    plugin = registry.create(kind, name, settings, f"{node['kind']} {name}")
    vars(plugin).update(learned)
    return plugin


def _learned(node: dict[str, Any], arrays: list[np.ndarray]) -> dict[str, Any]:
    return {
        key: decode(node["learned"][key], arrays) for key in filter(is_learned, node["learned"])
    }


def reloaded(plugin: P) -> P:
    """A copy of a plugin, as it would come back from a model file."""
    arrays: list[np.ndarray] = []
    node = json.loads(json.dumps(encode(plugin, arrays)))
    copy = options.parse(type(plugin), node["options"], plugin.name)
    vars(copy).update(_learned(node, arrays))
    return copy


def is_learned(key: str) -> bool:
    return key.endswith("_") and not key.startswith("_")

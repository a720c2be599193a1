"""The model file: one JSON tree, with its arrays as HDF5 datasets. Nothing in it is ever run."""

from __future__ import annotations

import dataclasses
import json
import os
import platform
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from photzplug import options
from photzplug.calibration import Calibration
from photzplug.catalog import CatalogSpec
from photzplug.chain import Chain, Consensus, MemberInfo
from photzplug.contracts import Plugin
from photzplug.coverage import Coverage
from photzplug.errors import ModelError, OutputError, PhotzplugError, PluginError
from photzplug.folds import Folds
from photzplug.grid import Grid
from photzplug.kinds import KINDS, kind_of
from photzplug.model import Model
from photzplug.output.hdf5 import new_hdf5
from photzplug.output.names import (
    MODEL,
)
from photzplug.output.staging import require_absent, staged_file
from photzplug.recalibration import Recalibration
from photzplug.registry import registry
from photzplug.versions import MODEL_FORMAT_VERSION

P = TypeVar("P", bound=Plugin)

VERSION_KEY = "photzplug_model_version"
_RECORDS = {
    record.__name__: record
    for record in (Model, MemberInfo, Coverage, Folds, Chain, Calibration, Consensus, Recalibration)
}


def require_replaceable(path: Path, overwrite: bool) -> None:
    """`overwrite` replaces an earlier model, but never a catalogue that was named by mistake."""
    path = path.expanduser()
    require_absent(path, overwrite)
    if path.is_file() and path.stat().st_size and not is_model(path):
        raise OutputError(f"{path} exists and is not a photzplug model; give another name")


def save(model: Model, path: Path, overwrite: bool = False) -> None:
    require_replaceable(path, overwrite)
    arrays: list[np.ndarray] = []
    tree = np.frombuffer(json.dumps(encode(model, arrays)).encode(), np.uint8)
    with staged_file(path.expanduser(), overwrite) as temporary, new_hdf5(temporary) as file:
        file.attrs[VERSION_KEY] = MODEL_FORMAT_VERSION
        file.attrs["versions"] = json.dumps(package_versions())
        file.attrs["crc32"] = _checksum([tree, *arrays])
        file["tree"] = tree
        for number, array in enumerate(arrays):
            file[f"arrays/{number}"] = array


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model file, or the model in an output folder."""
    path = Path(path).expanduser()
    path = path / MODEL if path.is_dir() else path
    if not path.exists():
        raise ModelError(f"{path}: no such file")
    try:
        with h5py.File(path, "r") as file:
            if VERSION_KEY not in file.attrs:
                raise ModelError("it is an HDF5 file, but not a photzplug model")
            if file.attrs[VERSION_KEY] > MODEL_FORMAT_VERSION:
                raise ModelError(
                    f"it has format version {file.attrs[VERSION_KEY]}, and this photzplug reads up "
                    f"to {MODEL_FORMAT_VERSION}. Upgrade photzplug"
                )
            datasets = [file["tree"], *(file[f"arrays/{i}"] for i in range(len(file["arrays"])))]
            if sum(dataset.nbytes for dataset in datasets) > path.stat().st_size:
                raise ModelError("it is damaged: its arrays are larger than the file")
            tree, *arrays = (dataset[...] for dataset in datasets)
            if _checksum([tree, *arrays]) != file.attrs["crc32"]:
                raise ModelError("it is damaged: its checksum is wrong")
        return decode(json.loads(tree.tobytes()), arrays)
    except PhotzplugError as error:
        raise type(error)(f"{path}: {error}") from None
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged, or is not a photzplug model: {error}") from error


def reloaded(plugin: P) -> P:
    """A copy of a plugin, as it would come back from a model file."""
    arrays: list[np.ndarray] = []
    node = json.loads(json.dumps(encode(plugin, arrays)))
    return _restore(options.parse(type(plugin), node["options"], plugin.name), node, arrays)


def is_model(path: Path) -> bool:
    try:
        with h5py.File(path, "r") as file:
            return VERSION_KEY in file.attrs
    except OSError:
        return False


def package_versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("photzplug", "numpy", "scipy", "h5py")}
    return versions | {"python": platform.python_version()}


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
        text = value.dtype.kind == "U"
        arrays.append(np.strings.encode(value, "utf-8").astype("S") if text else value)
        return {"type": "text" if text else "array", "index": len(arrays) - 1}
    if isinstance(value, Grid):
        return {"type": "grid", "z": encode(value.z, arrays)}
    if isinstance(value, CatalogSpec):
        return {"type": "catalog", "settings": value.to_dict()}
    if isinstance(value, Plugin):
        return _encode_plugin(value, arrays)
    if _RECORDS.get(type(value).__name__) is type(value):
        fields = {f.name: encode(getattr(value, f.name), arrays) for f in dataclasses.fields(value)}
        return {"type": type(value).__name__, "fields": fields}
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
            return CatalogSpec.parse(node["settings"])
        case {"type": "plugin"}:
            return _decode_plugin(node, arrays)
        case dict():
            fields = {name: decode(item, arrays) for name, item in node["fields"].items()}
            return _RECORDS[node["type"]](**fields)
    return node


def _encode_plugin(plugin: Plugin, arrays: list[np.ndarray]) -> dict[str, Any]:
    kind, learned = kind_of(type(plugin)), {}
    packages = [offer.package for offer in registry.offers(kind) if offer.plugin is type(plugin)]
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
        "options": options.dump(plugin),
        "learned": learned,
    }


def _decode_plugin(node: dict[str, Any], arrays: list[np.ndarray]) -> Plugin:
    kind = {label: kind for kind, label in KINDS.items()}[node["kind"]]
    name, package = node["name"], node["package"]
    if not any(offer.plugin.name == name for offer in registry.offers(kind)):
        fix = "name it with --plugin" if package.endswith(".py") else "install or register it"
        broken = "".join(
            f". It failed to load: {why}"
            for who, why in registry.broken.items()
            if who.startswith(package)
        )
        raise PluginError(
            f"the model needs the {node['kind']} {name!r} from {package}; {fix}{broken}"
        )
    plugin = registry.create(kind, name, node["options"], f"{node['kind']} {name}")
    return _restore(plugin, node, arrays)


def _restore(plugin: P, node: dict[str, Any], arrays: list[np.ndarray]) -> P:
    for key in filter(is_learned, node["learned"]):
        vars(plugin)[key] = decode(node["learned"][key], arrays)
    return plugin


def _checksum(arrays: list[np.ndarray]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum


def is_learned(key: str) -> bool:
    return key.endswith("_") and not key.startswith("_")

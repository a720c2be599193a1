"""The model file: one JSON tree, with its arrays as HDF5 datasets. Nothing in it is ever run."""

from __future__ import annotations

import json
import os
import platform
import zlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.errors import ModelError, OutputError, PhotzplugError
from photzplug.model.encoding import decode, encode
from photzplug.model.migrations import migrate
from photzplug.model.model import Model
from photzplug.storage.hdf5 import is_model, new_hdf5, open_hdf5
from photzplug.storage.names import MODEL, MODEL_FORMAT_VERSION, MODEL_VERSION_KEY
from photzplug.storage.staging import require_absent, staged_file

_PATH_KEY = "path from the field's folder"


def require_replaceable(path: Path, overwrite: bool) -> None:
    """`overwrite` replaces an earlier model, but never a catalogue that was named by mistake."""
    path = path.expanduser()
    require_absent(path, overwrite)
    if path.is_file() and path.stat().st_size and not is_model(path):
        raise OutputError(f"{path} exists and is not a photzplug model; give another name")


def save(model: Model, path: Path, overwrite: bool = False, folder: Path | None = None) -> None:
    """`folder` is where the file will lie, if it is to be moved there."""
    require_replaceable(path, overwrite)
    arrays: list[np.ndarray] = []
    tree = np.frombuffer(
        json.dumps(_without_paths(encode(model, arrays), model)).encode(), np.uint8
    )
    with staged_file(path.expanduser(), overwrite) as temporary, new_hdf5(temporary) as file:
        file.attrs[MODEL_VERSION_KEY] = MODEL_FORMAT_VERSION
        file.attrs["versions"] = json.dumps(package_versions())
        file.attrs["crc32"] = _checksum([tree, *arrays])
        file.attrs["field_folder"] = _way_home(model, folder or path.parent)
        file["tree"] = tree
        for number, array in enumerate(arrays):
            file[f"arrays/{number}"] = array


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that this or any earlier version saved.

    Args:
        path: A model file, or an output folder that holds one.

    Returns:
        The model, which predicts what it did when it was saved.
    """
    path = Path(path).expanduser()
    path = path / MODEL if path.is_dir() else path
    model = read(path, path.parent)
    model.loaded_from = path.absolute()
    return model


def read(path: Path, folder: Path) -> Model:
    """`folder` is as for `save`."""
    if not path.exists():
        raise ModelError(f"{path}: no such file")
    try:
        with open_hdf5(path) as file:
            if MODEL_VERSION_KEY not in file.attrs:
                raise ModelError("it is an HDF5 file, but not a photzplug model")
            if (saved_as := int(file.attrs[MODEL_VERSION_KEY])) > MODEL_FORMAT_VERSION:
                raise ModelError(
                    f"it has format version {saved_as}, and this photzplug reads up "
                    f"to {MODEL_FORMAT_VERSION}. Upgrade photzplug"
                )
            datasets = [file["tree"], *(file[f"arrays/{i}"] for i in range(len(file["arrays"])))]
            if sum(dataset.nbytes for dataset in datasets) > path.stat().st_size:
                raise ModelError("it is damaged: its arrays are larger than the file")
            tree, *arrays = (dataset[...] for dataset in datasets)
            if _checksum([tree, *arrays]) != file.attrs["crc32"]:
                raise ModelError("it is damaged: its checksum is wrong")
            way_home = file.attrs.get("field_folder")
        home = os.path.normpath(folder.resolve() / way_home) if way_home else "."

        def with_path(node: dict[str, Any]) -> Any:
            return os.path.normpath(Path(home, node[_PATH_KEY])) if _PATH_KEY in node else node

        root = json.loads(tree.tobytes(), object_hook=with_path)
        migrate(root, arrays, saved_as)
        return decode(root, arrays)
    except PhotzplugError as error:
        raise type(error)(f"{path}: {error}") from None
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise ModelError(f"{path} is damaged, or is not a photzplug model: {error}") from error


@cache
def package_versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("photzplug", "numpy", "scipy", "h5py")}
    return versions | {"python": platform.python_version()}


def _without_paths(tree: Any, model: Model) -> Any:
    """A model is shared with others, who have no use for its author's folders."""
    files = model.files
    relative = {path: files.relative(path) for path in files.paths}
    within_text = sorted((p for p in relative if Path(p).is_absolute()), key=len, reverse=True)
    relative |= {files.home: "."} if files.home not in (None, ".") else {}

    def change(text: str) -> Any:
        if text in relative:
            return {_PATH_KEY: relative[text]}
        for path in within_text:
            text = text.replace(path, relative[path])
        return text

    return _map_text(tree, change) if relative else tree


def _map_text(node: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(node, dict):
        return {key: _map_text(value, change) for key, value in node.items()}
    if isinstance(node, list):
        return [_map_text(item, change) for item in node]
    return change(node) if isinstance(node, str) else node


def _way_home(model: Model, folder: Path) -> str:
    """From the model's folder to the field's, unless that spells out the whole of its path."""
    if not (model.files.home and Path(model.files.home).is_absolute()):
        return ""
    home, folder = Path(model.files.home).resolve(), folder.expanduser().resolve()
    return os.path.relpath(home, folder) if home.parts[:2] == folder.parts[:2] else ""


def _checksum(arrays: list[np.ndarray]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum

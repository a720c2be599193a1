"""Moving a finished output into its folder, in steps that can be cut off and taken up again."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from photzplug.errors import OutputError
from photzplug.storage.names import PROVENANCE


def inventory(folder: Path) -> dict[str, Any]:
    """The part of the provenance that tells a later run what it may replace in `folder`."""
    nested = [path.relative_to(folder).as_posix() for path in _files_in(folder)]
    return {
        "written_by": "photzplug",
        "files": sorted({PROVENANCE, *(entry.name for entry in folder.iterdir())}),
        "files_in_folders": sorted(name for name in nested if "/" in name),
    }


def require_apart(out: Path, names: Sequence[str], inputs: Iterable[Path]) -> None:
    """An output must not replace, or clear away with an earlier one, any of its own inputs.

    Args:
        out: The output folder.
        names: The entries that will be written there.
        inputs: The files that will be read.
    """
    out = out.expanduser().resolve()
    replaced = {*names, *_listed(out, "files")}
    for source in inputs:
        # A link is lost if it lies in the output, and so is whatever it leads to.
        for path in (source.resolve(), source.parent.resolve() / source.name):
            if path == out or (
                path.is_relative_to(out) and path.relative_to(out).parts[0] in replaced
            ):
                raise OutputError(f"{source} is an input, so give another output")


def require_room(out: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuse to write `names` in `out` over an earlier output unless asked to `overwrite`."""
    earlier = [name for name in _listed(out, "files") if (out / name).exists()]
    taken = [name for name in names if os.path.lexists(out / name)] or earlier
    if taken and not overwrite:
        raise OutputError(
            f"{out} already holds {taken[0]}; pass --overwrite to replace that output"
        )
    for name in taken:
        if (out / name).is_dir() and name not in earlier:
            raise OutputError(f"{out / name} is in the way, and is not ours to replace; move it")


def publish(new: Path, out: Path) -> None:
    """A new folder appears in one step. In an old one, the provenance leaves first and comes last.

    What is replaced goes to a folder beside `new`, for the caller to delete.

    Args:
        new: The finished folder.
        out: Where its entries belong.
    """
    if not new.exists():
        return
    if not out.exists():
        new.rename(out)
        return
    clearing, cleared = new.with_name("clearing"), new.with_name("cleared")
    names = sorted((entry.name for entry in new.iterdir()), key=lambda name: name == PROVENANCE)
    if not cleared.exists():
        if any(os.path.lexists(out / name) for name in names):
            _flush(new)
        clearing.mkdir(exist_ok=True)
        _move(out, clearing, [PROVENANCE])
        _move(out, clearing, [*_listed(clearing, "files"), *names])
        clearing.rename(cleared)
    _move(new, out, names)
    _return_strangers(cleared, out)
    new.rmdir()


def _move(source: Path, target: Path, names: Sequence[str]) -> None:
    present = {entry.name for entry in source.iterdir()}
    for name in dict.fromkeys(names):
        if name in present:
            (source / name).rename(target / name)


def _return_strangers(old: Path, out: Path) -> None:
    """Put back the files that someone else added to the earlier output's folders."""
    ours = set(_listed(old, "files_in_folders"))
    for name in (path.relative_to(old) for path in _files_in(old)):
        if len(name.parts) > 1 and name.as_posix() not in ours and not (out / name).exists():
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (old / name).rename(out / name)


def _flush(folder: Path) -> None:
    """An earlier output must not go while a power cut could still lose the new one."""
    for path in _files_in(folder):
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]


def _listed(folder: Path, key: str) -> list[str]:
    """What an earlier run says that it wrote here."""
    try:
        provenance = json.loads((folder / PROVENANCE).read_text(encoding="utf-8"))
        return list(map(str, provenance[key])) if provenance["written_by"] == "photzplug" else []
    except (OSError, ValueError, KeyError, TypeError):
        return []

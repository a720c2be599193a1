"""Finding the partitions in a folder or glob, and pairing a catalogue's with its members'."""

from __future__ import annotations

import glob
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from photzplug.catalog import open_table
from photzplug.errors import InputError
from photzplug.external import External
from photzplug.formats import is_pz
from photzplug.inputs import Partition
from photzplug.output.names import (
    pz_name,
)

_SUFFIXES = re.compile(
    r"(\.(data|zout|snappy|zstd|gz|fits?|e?csv|txt))*\.(h5|hdf5|bz2|[a-z_]+)$", re.IGNORECASE
)
_TABLE = re.compile(r"\.(parquet|parq|pq|fits?(\.gz)?)$", re.IGNORECASE)
_WILDCARD = re.compile(r"[*?[]")

Candidates = dict[str, list[External]]


def find_partitions(
    catalog: Any, external: Mapping[str, External], numbered: bool
) -> list[Partition]:
    """One partition, unless the catalogue (or, with none, the first member) is a folder or glob.

    If `numbered`, rows have no ids, and their numbers run on from one partition to the next.
    """
    if isinstance(catalog, str | os.PathLike):
        catalog = Path(catalog).expanduser()
    first: Any = next((entry.source for entry in external.values()), None)
    tables: dict[str, Any]
    if catalog is None and _is_many(first) and not is_pz(first):
        tables = dict.fromkeys(key for key, path in _list(first) if _is_main_pz(path))
        if not tables:
            raise InputError(f"{first} holds no P(z) file of a known format")
    elif _is_many(catalog):
        tables = dict(_tables(catalog))
    else:
        return [Partition("", catalog, {name: [entry] for name, entry in external.items()})]

    paired = {name: _pair(tables, name, entry) for name, entry in external.items()}
    partitions, first_row = [], 0
    for key, table in tables.items():
        members = {name: candidates[key] for name, candidates in paired.items()}
        partitions.append(Partition(key, table, members, first_row))
        first_row += open_table(table).n_rows if numbered and table else 0
    return partitions


def _is_many(source: Any) -> bool:
    if not isinstance(source, Path):
        return False
    return source.is_dir() or bool(_WILDCARD.search(str(source)) and not source.exists())


def _is_main_pz(path: Path) -> bool:
    """In our own partitioned output, a summary lies beside each P(z) file under another name."""
    own_summary = path.stem == "photoz" and path.with_name(pz_name()).exists()
    return not own_summary and is_pz(path)


def _list(source: Path) -> list[tuple[str, Path]]:
    """Files in natural order, each with its path below the root, less its suffixes, as a key."""
    root, pattern = source.absolute(), "**/*"
    while not root.is_dir():
        root = root.parent
        pattern = str(source.absolute().relative_to(root))
    names = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207 (skips hidden files)
    # Spark and Arrow keep their own records under names that start with "_".
    paths = [p for p in map(Path, names) if not any(part.startswith("_") for part in p.parts)]
    files = [name for name in paths if not (root / name).is_dir()]
    # A HATS catalogue keeps maps and lists beside its pixels, and a collection has margins too.
    if pixels := [name for name in files if "Norder=" in str(name)]:
        files = pixels
        if len(trees := {str(name).partition("Norder=")[0] for name in pixels}) > 1:
            raise InputError(f"{source} holds several HATS catalogues ({sorted(trees)}); name one")
    if not files:
        raise InputError(f"{source}: no such file, and no partitions there")
    if any(".." in name.parts for name in files):
        raise InputError(f"{source}: '..' cannot follow a wildcard")
    files.sort(key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(name)), name))
    return [(_SUFFIXES.sub("", name.as_posix()), root / name) for name in files]


def _tables(source: Path) -> list[tuple[str, Path]]:
    listed = _list(source)
    if source.is_dir():
        listed = [(key, path) for key, path in listed if _TABLE.search(path.name)] or listed
    seen: dict[str, Path] = {}
    for key, path in listed:
        if (other := seen.setdefault(key, path)) != path:
            raise InputError(f"{other} and {path} are one partition twice; use a glob to pick one")
    return listed


def _pair(tables: Mapping[str, Any], name: str, entry: External) -> Candidates:
    """A member's files for each key: those of that name, or under it, or with the same numbers."""
    if not _is_many(entry.source):
        raise InputError(
            f"the input is partitioned, so member {name!r} must be a folder or glob that is "
            f"partitioned alike, not {entry.label}. If a folder holds one run, name its file"
        )
    listed = _list(entry.source)
    exact, within, by_numbers = (defaultdict[Any, list[External]](list) for _ in range(3))
    for key, path in listed:
        parts, candidate = key.split("/"), replace(entry, source=path)
        exact[key].append(candidate)
        for run in {"/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)}:
            within[run].append(candidate)
        by_numbers[_numbers(key)].append(candidate)
    if len({_numbers(key) for key in tables}) < len(tables):
        by_numbers.clear()
    paired = {key: exact[key] or within[key] or by_numbers[_numbers(key)] for key in tables}
    for key, table in tables.items():
        if not paired[key] and (table is None or open_table(table).n_rows):
            raise InputError(
                f"{entry.source} has no file for the partition {key!r}. Give member {name!r} a "
                "file for each partition, with the partition's name or the same numbers in its name"
            )
    if None in tables.values():
        _require_all_used([path for _, path in listed], paired)
    return paired


def _require_all_used(paths: list[Path], paired: Candidates) -> None:
    """With no catalogue to say which sources are wanted, none may be left out."""
    used = {candidate.source for candidates in paired.values() for candidate in candidates}
    for path in paths:
        if path not in used and _is_main_pz(path):
            raise InputError(
                f"the first member has no partition to pair with {path}. "
                "Give every member the same partitions, or use a glob to pick some"
            )


def _numbers(key: str) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"\d+", key))

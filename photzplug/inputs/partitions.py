"""Finding the partitions in a folder or glob, and pairing a catalogue's with its members'."""

from __future__ import annotations

import glob
import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import open_table
from photzplug.errors import InputError
from photzplug.inputs.external import External
from photzplug.inputs.joined_catalog import Partition
from photzplug.inputs.partition_files import list_files, list_tables
from photzplug.plugin_host.detect import code_words, is_pz
from photzplug.storage.names import pz_name, summary_name

# Words that say nothing of which sources a file holds, unlike "north" or "dec".
_PLAIN_WORDS = re.compile(
    r"(part|partition|tile|chunk|batch|block|cat|catalog|catalogue|data|dataset|table|run|out"
    r"|output|pz|pdf|photo?z)s?"
)

Candidates = dict[str, list[External]]


def find_partitions(
    catalog: Any, external: Mapping[str, External], numbered: bool
) -> list[Partition]:
    """One partition, unless the catalogue (or, with none, the first member) is a folder or glob.

    Args:
        catalog: A path, a table in memory, or None.
        external: The members, by name.
        numbered: Whether rows have no ids, so that their numbers run on from one partition to the
            next.

    Returns:
        The partitions in natural order, each with its members' files.
    """
    if isinstance(catalog, str | os.PathLike):
        catalog = Path(catalog).expanduser()
    first: Any = next((entry.source for entry in external.values()), None)
    tables: dict[str, Any]
    if catalog is None and _is_many(first) and not is_pz(first):
        tables = dict.fromkeys(key for key, path in list_files(first) if _is_main_pz(path))
        if not tables:
            raise InputError(f"{first} holds no P(z) file of a known format")
    elif _is_many(catalog):
        tables = dict(list_tables(catalog))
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
    return source.is_dir() or (glob.has_magic(str(source)) and not source.exists())


def _is_main_pz(path: Path) -> bool:
    """In our own partitioned output, a summary lies beside each P(z) file under another name."""
    own_summary = path.name == summary_name(path.suffix[1:]) and path.with_name(pz_name()).exists()
    return not own_summary and is_pz(path)


def _pair(tables: Mapping[str, Any], name: str, entry: External) -> Candidates:
    """A member's files for each key: those of that name, or under it, or with the same numbers."""
    if not _is_many(entry.source):
        raise InputError(
            f"the input is partitioned, so member {name!r} must be a folder or glob that is "
            f"partitioned alike, not {entry.label}. If a folder holds one run, name its file"
        )
    listed = list_files(entry.source)
    exact, within = defaultdict[str, list[Path]](list), defaultdict[str, list[Path]](list)
    for key, path in listed:
        parts = key.split("/")
        exact[key].append(path)
        for run in {"/".join(parts[i:j]) for j in range(len(parts) + 1) for i in range(j)}:
            within[run].append(path)
    # One rule serves all partitions, so that no stray file can stand in for a missing one.
    rules = [exact, within, _by_numbers(tables, listed)]
    found = max(rules, key=lambda rule: sum(bool(rule[key]) for key in tables))
    owners: dict[Path, str] = {}
    for key, table in tables.items():
        if not found[key] and (table is None or open_table(table).n_rows):
            raise InputError(
                f"{entry.source} has no file for the partition {key!r}. Give member {name!r} a "
                "file for each partition, with the partition's name as its own or its folder's"
            )
        for path in found[key]:
            if (owner := owners.setdefault(path, key)) != key and _is_main_pz(path):
                raise InputError(
                    f"{path} could belong to the partition {owner!r} or {key!r}. Give the files "
                    f"of member {name!r} the same names as the partitions"
                )
    paired = {key: [replace(entry, source=path) for path in found[key]] for key in tables}
    if None in tables.values():
        _require_all_used([path for _, path in listed], paired)
    return paired


def _by_numbers(keys: Collection[str], listed: list[tuple[str, Path]]) -> dict[str, list[Path]]:
    """Files with a partition's numbers, where those numbers must mean the same."""
    found = defaultdict[str, list[Path]](list)
    ours = {_numbers(key): key for key in keys}
    if len(ours) < len(keys) or () in ours:
        return found
    # tile1 and tile2 are not part1 and part2 if there is a part0.
    is_one_to_one = not any(
        _numbers(key) not in ours and _is_main_pz(path) for key, path in listed if _numbers(key)
    )
    codes = code_words()
    patterns = defaultdict[str, set[str]](set)
    for key, path in listed:
        if (own := ours.get(_numbers(key))) is not None:
            lacking = _words_lacking(own, key)
            are_plain = all(word in codes or _PLAIN_WORDS.fullmatch(word) for word in lacking)
            if not lacking or (is_one_to_one and are_plain):
                found[own].append(path)
                patterns[own].add(re.sub(r"[-+]?\d+", "0", key))
    # Files of one run are named alike.
    if patterns and not set.intersection(*patterns.values()):
        found.clear()
    return found


def _words_lacking(key: str, other: str) -> list[str]:
    """The words and signs of `key` that `other` does not have beside the same number."""
    lacking = []
    for ours, theirs in zip(*(re.split(r"\d+", k.casefold()) for k in (key, other)), strict=True):
        words = _words(theirs)
        for word in _words(ours):
            if word not in words and word.removeprefix("n") not in {"order", "pix"} & set(words):
                lacking.append(word)  # HEALPix's Norder and Npix are often written without the N
        if ours.endswith("+") != theirs.endswith("+"):
            lacking.append("+")
    return lacking


def _require_all_used(paths: list[Path], paired: Candidates) -> None:
    """With no catalogue to say which sources are wanted, none may be left out."""
    used = {candidate.source for candidates in paired.values() for candidate in candidates}
    for path in paths:
        if path not in used and _is_main_pz(path):
            raise InputError(
                f"the first member has no partition to pair with {path}. "
                "Give every member the same partitions, or use a glob to pick some"
            )


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text)


def _numbers(key: str) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"\d+", key))


def rows_by_partition(rows: np.ndarray, sizes: Sequence[int]) -> list[np.ndarray]:
    """`rows` of the whole catalogue, as those of each of its partitions, which have these sizes."""
    starts = np.cumsum([0, *sizes])
    return [rows[(start <= rows) & (rows < stop)] - start for start, stop in pairwise(starts)]

"""The files in a folder or glob, and which of them are parts of a catalogue."""

from __future__ import annotations

import re
from pathlib import Path

from photzplug.catalog import open_table
from photzplug.contracts import PzFormat
from photzplug.errors import CompanionError, InputError, PhotzplugError
from photzplug.plugin_host.detect import as_input_error, identify, is_pz, open_as
from photzplug.storage.hdf5 import is_model
from photzplug.storage.listing import files_below
from photzplug.storage.names import HATS, output_folder

_SUFFIXES = re.compile(
    r"(\.(data|zout|snappy|zstd|gz|fits?|e?csv|txt))*\.(h5|hdf5|bz2|[a-z_]+)$", re.IGNORECASE
)
_DOCUMENT = re.compile(
    r"^(readme|licen[cs]e)(\.txt)?$"
    r"|\.(md|rst|toml|json|ya?ml|log|pyc?|sh|ipynb|html?|tex|reg|pdf|e?ps|png|jpe?g|gif|svg|docx?)$",
    re.IGNORECASE,
)
# What Spark, Arrow and Delta Lake keep beside the data.
_RECORD = re.compile(
    r"_(SUCCESS|temporary|delta_log|(common_|spark_)?metadata|(started|committed)_.*)"
)
_SURELY_TABLE = re.compile(r"\.(parquet|parq|pq|fits?)(\.gz)?$", re.IGNORECASE)
_LIKELY_TABLE = re.compile(
    r"\.(e?csv|tsv|cat|tbl|rdb|mrt|vot|h5|hdf5?|xlsx?|feather|arrow|fits\.fz)(\.(gz|bz2|xz|zip))?$",
    re.IGNORECASE,
)
# An id, a position and two bands. Lists of spectra, of tiles or of checksums are narrower.
_CATALOG_WIDTH = 6
_NUMBER = re.compile(rb"[-+]?\d*\.?\d+([eE][-+]?\d+)?")


def list_files(source: Path) -> list[tuple[str, Path]]:
    """List a folder or glob, less what Spark, Arrow and HATS keep beside the data.

    Args:
        source: The folder or glob.

    Returns:
        Keys and files, in natural order. A key is the path below the root, less its suffixes.
    """
    root, names = files_below(source)
    files = [name for name in names if not any(map(_RECORD.fullmatch, name.parts))]
    if output_folder(root):
        files = [name for name in files if name.parts[0] != HATS]
    # A HATS catalogue keeps maps and lists beside its pixels, and a collection has margins too.
    if pixels := [name for name in files if "Norder=" in str(name)]:
        files = pixels
        if len(trees := {str(name).partition("Norder=")[0] for name in pixels}) > 1:
            raise InputError(f"{source} holds several HATS catalogues ({sorted(trees)}); name one")
    if not files:
        raise InputError(f"{source}: no such file, and no partitions there")
    if any(".." in name.parts for name in files):
        raise InputError(f"{source}: '..' cannot follow a wildcard")
    return [(_SUFFIXES.sub("", name.as_posix()), root / name) for name in files]


def list_tables(source: Path) -> list[tuple[str, Path]]:
    """The partitions in `source`, as `list_files` gives them. All of a glob's files are taken."""
    listed = list_files(source)
    if source.is_dir():
        listed = _catalog_files([item for item in listed if not _DOCUMENT.search(item[1].name)])
        if not listed:
            raise InputError(f"{source} holds no catalogue")
    seen: dict[str, Path] = {}
    for key, path in listed:
        if (other := seen.setdefault(key, path)) != path:
            raise InputError(f"{other} and {path} are one partition twice; use a glob to pick one")
    return listed


def _catalog_files(listed: list[tuple[str, Path]]) -> list[tuple[str, Path]]:
    """Leaves out what lies beside a catalogue. A file in doubt stays, to be read or refused."""
    if all(_SURELY_TABLE.search(path.name) for _, path in listed) and (
        len({tuple(path.suffixes[-2:]) for _, path in listed}) == 1
    ):
        return listed  # the usual survey, whose thousands of files need not be opened for this
    listed = [(key, path) for key, path in listed if not is_model(path)]
    columns = {path: _columns(path) for _, path in listed}
    pz = {path for _, path in listed if is_pz(path) and (columns[path] or _is_sound_pz(path))}
    runs = {key for key, path in listed if path in pz}

    def likeness(path: Path) -> tuple[bool, bool, int]:
        width = len(columns[path])
        is_named = _is_named_as_table(path)
        return is_named and path not in pz and width >= _CATALOG_WIDTH, is_named, width

    wanted = columns[max(columns, key=likeness)] if columns else set()

    def belongs(key: str, path: Path) -> bool:
        if len(columns[path] & wanted) >= min(_CATALOG_WIDTH, len(wanted) // 2 + 1):
            return True
        if path in pz or _SURELY_TABLE.search(path.name):
            return path not in pz
        if _LIKELY_TABLE.search(path.name):
            return not 0 < len(columns[path]) < _CATALOG_WIDTH
        return key not in runs and _may_hold_photometry(path, len(columns[path]))

    return [(key, path) for key, path in listed if belongs(key, path)] or listed


def _columns(path: Path) -> set[str]:
    try:
        return {name.casefold() for name in open_table(path).columns}
    except InputError:
        return set()


def _is_sound_pz(path: Path) -> bool:
    """A damaged file may be claimed as P(z), though it was a catalogue."""
    try:
        open_as(PzFormat, path, identify(PzFormat, path), {})
    except PhotzplugError as error:
        return isinstance(error, CompanionError) or not (
            _is_named_as_table(path) or _may_hold_photometry(path, 0)
        )
    return True


def _is_named_as_table(path: Path) -> bool:
    return bool(_SURELY_TABLE.search(path.name) or _LIKELY_TABLE.search(path.name))


def _may_hold_photometry(path: Path, width: int) -> bool:
    """Whether it is text with long rows of numbers, or other data not known to be narrow."""
    with as_input_error(path), path.open("rb") as file:
        head = file.read(1 << 16)
    if re.search(rb"^SIMPLE  =|<VOTABLE|[\0-\x06]", head):
        return not 0 < width < _CATALOG_WIDTH
    rows = (re.split(rb"[\s,;|]+", line.strip()) for line in head.splitlines()[-20:])
    return any(
        sum(bool(_NUMBER.fullmatch(cell[:40])) for cell in row) >= max(_CATALOG_WIDTH, len(row) / 2)
        for row in rows
    )

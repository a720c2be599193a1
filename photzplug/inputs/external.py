"""Members that come from other codes: files, or P(z) in memory."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
from numpy.typing import ArrayLike

from photzplug.contracts import PzFormat, PzReader
from photzplug.data.forms import Densities
from photzplug.data.grid import Grid
from photzplug.data.ids import as_ids
from photzplug.data.masked import unmasked
from photzplug.data.panel import MemberKind
from photzplug.data.pdfs import PDFs
from photzplug.errors import CompanionError, ConfigError, InputError, NoRowsError
from photzplug.inputs.seen_spectra import SeenSpectra
from photzplug.plugin_host import calls, options
from photzplug.plugin_host.detect import as_input_error, identify, is_pz, open_as
from photzplug.plugin_host.registry import registry

_MOST_FILES_OF_A_RUN = 50


def read_pz(path: str | os.PathLike[str], format: str | None = None, **settings: Any) -> PzReader:
    """Open a P(z) file.

    Args:
        path: The file, or a folder that holds one run.
        format: The format's name. By default it is told from the content.
        **settings: The format's options.

    Returns:
        A reader, which gives the ids and any rows' P(z).
    """
    return _open_file(Path(path).expanduser(), format, settings, Path.cwd())


class InMemory(PzReader):
    """P(z) that are already in memory, as a member.

    Args:
        pz: A pair `(z, densities)` of arrays, any form of P(z) such as `PDFs`, or a `qp.Ensemble`.
        ids: One for each row. Without them, rows are joined by position.
        kind: "template" or "trained". By default an ensemble is trained, and the others are not.
        out_of_fold: Whether each row's P(z) was made without that row's own spectrum.
    """

    def __init__(
        self,
        pz: Any,
        ids: ArrayLike | None = None,
        kind: MemberKind | None = None,
        out_of_fold: bool = False,
    ) -> None:
        if type(pz).__module__.startswith("qp."):
            from photzplug.data.qp import from_ensemble

            pz, own_ids = from_ensemble(pz)
            ids, kind = own_ids if ids is None else ids, kind or "trained"
        if isinstance(pz, tuple) and len(pz) == 2:
            pz = PDFs.from_density(Grid(pz[0]), pz[1])
        if not isinstance(pz, Densities):
            raise InputError(
                f"a {type(pz).__name__} is not P(z). Give a path, a qp.Ensemble, or a tuple "
                "(z, densities) with a row of densities for each source"
            )
        self._pz = pz
        self._arrays = {} if isinstance(pz, PDFs) else _per_row_arrays(pz)
        self.n_rows = len(pz if isinstance(pz, PDFs) else next(iter(self._arrays.values())))
        self.ids = None if ids is None else as_ids(ids, "P(z) in memory")
        if self.ids is not None and len(self.ids) != self.n_rows:
            raise InputError(f"there are {len(self.ids):,} ids for {self.n_rows:,} rows of P(z)")
        self.kind, self.out_of_fold = kind or "template", out_of_fold
        self.files, self.description = [], f"{type(pz).__name__} in memory"

    def read(self, rows: np.ndarray) -> Densities:
        """The P(z) of these `rows`, in the form that they were given in."""
        if isinstance(self._pz, PDFs):
            return self._pz[rows]
        return dataclasses.replace(self._pz, **{k: v[rows] for k, v in self._arrays.items()})


@dataclass(frozen=True)
class _Entry:
    path: Path | None = None
    pz: Any = None
    format: str | None = None
    kind: MemberKind | None = None


@dataclass(frozen=True)
class External:
    """An entry of `[external]`. `source` is a path or a `PzReader`; `settings` are its format's."""

    source: Any
    format: str | None
    settings: dict[str, Any]
    kind: MemberKind | None
    origin: SeenSpectra
    folder: Path

    @classmethod
    def parse(cls, entry: Any, where: str, folder: Path) -> External:
        """Check an entry.

        Args:
            entry: A path, P(z) in memory, or a table with one of those as `path` or `pz`.
            where: Its key, for messages.
            folder: What its paths are relative to.

        Returns:
            The entry. Its file is not opened.
        """
        if not isinstance(entry, Mapping):
            entry = {"path" if isinstance(entry, str | os.PathLike) else "pz": entry}
        own_keys = list(_Entry.__dataclass_fields__)
        settings = options.lower_keys(entry, own_keys)
        origin = SeenSpectra.take(settings, where, folder)
        own = {key: settings.pop(key) for key in own_keys if key in settings}
        parsed = options.parse(_Entry, own, where, folder)
        if parsed.pz is None and parsed.path is None:
            typed = get_close_matches("path", settings, n=1)
            hint = "".join(f", not {key!r}" for key in typed)
            raise ConfigError(f"{where}: the key 'path' is required{hint}")
        source = parsed.path or (
            parsed.pz if isinstance(parsed.pz, PzReader) else InMemory(parsed.pz)
        )
        return cls(source, parsed.format, settings, parsed.kind, origin, folder)

    @property
    def label(self) -> str:
        """What messages call it."""
        if isinstance(self.source, Path):
            return str(self.source)
        return str(self.source.files[0]) if self.source.files else self.source.description

    def open(self) -> PzReader:
        """Its reader."""
        if isinstance(self.source, PzReader):
            return self.source
        return _open_file(self.source, self.format, self.settings, self.folder)

    def to_dict(self) -> dict[str, Any]:
        """What `parse` takes back, from any folder. P(z) in memory are left out."""
        located = {
            key: self.folder / self.settings[key] for key in _paths(self.format, self.settings)
        }
        paths = {key: path for key, path in located.items() if os.path.isfile(path)}  # noqa: PTH113
        paths |= {"path": self.source} if isinstance(self.source, Path) else {}
        own = {"format": self.format, "kind": self.kind, **self.origin.to_dict()}
        return own | self.settings | {key: str(path) for key, path in paths.items()}


def for_another_file(entry: Mapping[str, Any], own_paths: Collection[str]) -> dict[str, Any]:
    """An `entry` from `External.to_dict`, less `own_paths` and other paths of that one run."""
    paths = ["path", "trained_on", *(key for key in entry if entry[key] in list(own_paths))]
    paths += [key for key in _paths(entry["format"], entry) if Path(entry[key]).is_absolute()]
    return {key: value for key, value in entry.items() if key not in paths}


def sole_run(folder: Path) -> Path | None:
    """The P(z) file of a `folder` that holds just one run and no subfolder; else None."""
    entries = sorted(folder.glob("[!.]*")) if folder.is_dir() and not is_pz(folder) else []
    if len(entries) > _MOST_FILES_OF_A_RUN or any(path.is_dir() for path in entries):
        return None
    runs: dict[Path, PzReader] = {}
    for path in filter(is_pz, entries):
        try:
            reader = read_pz(path)
        except CompanionError:
            continue
        except NoRowsError:  # Only a partition may be empty.
            return None
        runs[reader.files[0]] = reader
        if len(runs) > 1:
            _require_partitions(*runs.values())
            return None
    return next(iter(runs), None)


def _require_partitions(*readers: PzReader) -> None:
    """Files with the same ids are versions of one run, unless their names are numbered."""
    (one, ids), (other, theirs) = ((reader.files[0], reader.ids) for reader in readers)
    numbers = {tuple(re.findall(r"\d+", path.name.partition(".")[0])) for path in (one, other)}
    if len(numbers) == 1 and ids is not None and theirs is not None and np.array_equal(ids, theirs):
        raise InputError(f"{one} and {other.name} hold P(z) of the same sources: name the file")


def _paths(format: str | None, settings: Mapping[str, Any]) -> list[str]:
    """The keys that may name files. An option that its format takes as text names none."""
    hints = get_type_hints(registry.find(PzFormat, format).plugin) if format else {}
    texts = [key for key, hint in hints.items() if str in (hint, *get_args(hint))]
    return [k for k, v in settings.items() if isinstance(v, str | Path) and k not in texts]


def _open_file(
    path: Path, format: str | None, settings: Mapping[str, Any], folder: Path
) -> PzReader:
    with as_input_error(path):
        if format is None and path.is_dir() and not is_pz(path):
            if (inner := sole_run(path)) is None:
                raise InputError(f"{path} is a folder, and not of one run's P(z). Name the file")
            path = inner
        format = format or identify(PzFormat, path)
        # An unknown key may be a misspelling of one of the entry's own, which are not the format's.
        known = options.option_names(registry.find(PzFormat, format).plugin)
        options.match_keys(
            settings, [*known, *SeenSpectra.KEYS, "format", "kind"], f"{path} as {format}"
        )
        return open_as(PzFormat, path, format, settings, folder)


def _per_row_arrays(pz: Densities) -> dict[str, np.ndarray]:
    names = calls.per_row_fields(pz)
    arrays = {name: np.atleast_1d(unmasked(getattr(pz, name))) for name in names}
    if len({array.shape for array in arrays.values()}) > 1:
        raise InputError(f"the {' and '.join(names)} of these P(z) differ in shape")
    return arrays

"""Members that come from other codes: files, or P(z) in memory."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from photzplug import options
from photzplug.contracts import MemberKind, PzFormat, PzReader
from photzplug.densities import Densities
from photzplug.errors import ConfigError, InputError
from photzplug.ids import as_ids
from photzplug.origin import Origin
from photzplug.pdfs import PDFs
from photzplug.registry import registry


def read_pz(path: str | os.PathLike[str], format: str | None = None, **settings: Any) -> PzReader:
    """Open a P(z) file. Its format is told from its content if not given."""
    return _open_file(Path(path).expanduser(), format, settings, Path.cwd())


class InMemory(PzReader):
    """P(z) that are already in memory, as a member. Without `ids`, rows are joined by position.

    `pz` is any form of P(z), such as `PDFs`, or a `qp.Ensemble`. An ensemble is taken to
    come from a trained code, and the others not, unless `kind` says otherwise.
    """

    def __init__(
        self,
        pz: Any,
        ids: ArrayLike | None = None,
        kind: MemberKind | None = None,
        out_of_fold: bool = False,
    ) -> None:
        if type(pz).__module__.startswith("qp."):
            from photzplug.ensembles import from_ensemble

            pz, own_ids = from_ensemble(pz)
            ids, kind = own_ids if ids is None else ids, kind or "trained"
        if not isinstance(pz, Densities):
            raise InputError(
                f"a {type(pz).__name__} is not P(z). Give a path, a qp.Ensemble, or for an array "
                "PDFs.from_density(Grid(z), array)"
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
    origin: Origin
    folder: Path

    @classmethod
    def parse(cls, entry: Any, where: str, folder: Path) -> External:
        if not isinstance(entry, Mapping):
            entry = {"path" if isinstance(entry, str | os.PathLike) else "pz": entry}
        own_keys = list(_Entry.__dataclass_fields__)
        settings = options.lower_keys(entry, own_keys)
        origin = Origin.take(settings, where, folder)
        own = {key: settings.pop(key) for key in own_keys if key in settings}
        parsed = options.parse(_Entry, own, where, folder)
        if parsed.pz is None and parsed.path is None:
            raise ConfigError(f"{where}: the key 'path' is required")
        source = parsed.path or (
            parsed.pz if isinstance(parsed.pz, PzReader) else InMemory(parsed.pz)
        )
        return cls(source, parsed.format, settings, parsed.kind, origin, folder)

    @property
    def label(self) -> str:
        if isinstance(self.source, Path):
            return str(self.source)
        return str(self.source.files[0]) if self.source.files else self.source.description

    def open(self) -> PzReader:
        if isinstance(self.source, PzReader):
            return self.source
        return _open_file(self.source, self.format, self.settings, self.folder)

    def to_dict(self) -> dict[str, Any]:
        """What `parse` takes back, from any folder. P(z) in memory are left out."""
        located = {
            k: self.folder / v for k, v in self.settings.items() if isinstance(v, str | Path)
        }
        paths = {key: path for key, path in located.items() if os.path.isfile(path)}  # noqa: PTH113
        paths |= {"path": self.source} if isinstance(self.source, Path) else {}
        own = {"format": self.format, "kind": self.kind, **self.origin.to_dict()}
        return own | self.settings | {key: str(path) for key, path in paths.items()}


def _open_file(
    path: Path, format: str | None, settings: Mapping[str, Any], folder: Path
) -> PzReader:
    try:
        if format is None or not path.exists():
            format = registry.identify(PzFormat, path)
        plugin = registry.create(PzFormat, format, settings, f"{path} as {format}", folder)
        return plugin.open(path.absolute())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error


def _per_row_arrays(pz: Densities) -> dict[str, np.ndarray]:
    names = [f.name for f in dataclasses.fields(pz) if f.default is dataclasses.MISSING]
    names = [name for name in names if name not in ("edges", "levels")]
    arrays = {name: np.atleast_1d(getattr(pz, name)) for name in names}
    if len({array.shape for array in arrays.values()}) > 1:
        raise InputError(f"the {' and '.join(names)} of these P(z) differ in shape")
    return arrays

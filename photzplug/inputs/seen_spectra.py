"""What a user says of the spectra that a member, trained elsewhere, has seen."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from photzplug.catalog import find_column, open_table
from photzplug.catalog.aliases import with_id
from photzplug.contracts import TableReader
from photzplug.data.ids import as_ids
from photzplug.errors import ConfigError, InputError
from photzplug.plugin_host import options


@dataclass(frozen=True)
class SeenSpectra:
    """`trained_on` is a table of the ids that the member learned from, or the ids themselves."""

    KEYS: ClassVar[tuple[str, ...]] = ("out_of_fold", "trained_on")

    out_of_fold: bool = False
    trained_on: Any = None

    @classmethod
    def take(cls, settings: dict[str, Any], where: str, folder: Path) -> SeenSpectra:
        """Parse its keys, and remove them from the settings.

        Args:
            settings: A member's.
            where: Their key, for messages.
            folder: What a path is relative to.

        Returns:
            What they say.
        """
        own = {key: settings.pop(key) for key in list(settings) if key.casefold() in cls.KEYS}
        origin = options.parse(cls, own, where)
        if origin.out_of_fold and origin.trained_on is not None:
            raise ConfigError(f"{where}: set either trained_on or out_of_fold, not both")
        if isinstance(origin.trained_on, int | float | Mapping):
            raise ConfigError(f"{where}: trained_on must be the path of a table of ids, or a list")
        is_path = isinstance(origin.trained_on, str | os.PathLike)
        return (
            replace(origin, trained_on=folder / Path(origin.trained_on).expanduser())
            if is_path
            else origin
        )

    def seen_ids(self, id_column: str | None) -> np.ndarray | None:
        """The ids in `trained_on`, or None. A table's are its only column, or `id_column`."""
        if not isinstance(self.trained_on, Path):
            return None if self.trained_on is None else as_ids(self.trained_on, "trained_on")
        table, where = _open_list(self.trained_on), str(self.trained_on)
        name = table.columns[0]
        if len(table.columns) > 1:
            table = with_id(table, id_column, where)
            name = find_column(table, id_column or "id", where)
        ids = as_ids(table.read([name], 0, table.n_rows)[name], where)
        # In a bare list of names, the first is read as the header.
        return np.append(ids, name) if ids.dtype.kind == "U" else ids

    def to_dict(self) -> dict[str, Any]:
        """The settings that `take` takes back."""
        settings: dict[str, Any] = {"out_of_fold": True} if self.out_of_fold else {}
        if isinstance(self.trained_on, Path):
            settings["trained_on"] = str(self.trained_on)
        elif self.trained_on is not None:
            settings["trained_on"] = as_ids(self.trained_on, "trained_on").tolist()
        return settings


def _open_list(path: Path) -> TableReader:
    """A table, or one column of numbers with no header."""
    try:
        return open_table(path)
    except InputError:
        with suppress(InputError, ConfigError):
            return open_table(path, None, {"names": ["id"]})
        raise

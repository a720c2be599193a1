"""The columns that estimators and derivers add to the output."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from photzplug.contracts import Deriver, Estimator, OutputColumn
from photzplug.errors import ConfigError
from photzplug.model.classes import CLASS_COLUMNS, gives_classes
from photzplug.plugin_host import calls


def declared_columns(
    estimators: Mapping[str, Estimator], derivers: Mapping[str, Deriver], taken: Iterable[str] = ()
) -> dict[str, OutputColumn]:
    """Each column under its name in the output, which must not be `taken` or given twice."""
    offered = [
        (f"estimators.{name}", replace(column, name=f"{name}_{column.name}"))
        for name, estimator in estimators.items()
        for column in calls.output_columns(estimator)
        if not (column.name in CLASS_COLUMNS and gives_classes(estimator))
    ]
    offered += [
        (f"derivers.{name}", column)
        for name, deriver in derivers.items()
        for column in calls.output_columns(deriver)
    ]
    names = {name.casefold() for name in taken}
    for where, column in offered:
        if column.name.casefold() in names:
            raise ConfigError(f"{where}: the output already has a column {column.name!r}")
        names.add(column.name.casefold())
    return {column.name: column for _, column in offered}


def empty_column(column: OutputColumn, n_rows: int) -> np.ndarray:
    dtype = np.dtype(column.dtype)
    return np.full(n_rows, {"f": np.nan, "i": -1}.get(dtype.kind, 0), dtype)

"""Plain arrays from arrays that may have masked cells."""

from __future__ import annotations

from typing import Any

import numpy as np


def unmasked(values: Any, fill: float = np.nan) -> np.ndarray:
    """Fill the masked cells of an array. `np.asarray` would expose the values beneath the mask.

    Args:
        values: Any array-like, such as a masked array, an astropy `MaskedColumn` or `Masked`, a
            pandas column with NA, or a list of these.
        fill: What an empty cell becomes.

    Returns:
        A plain array, which may share memory with `values` if no cell is empty.
    """
    if type(values) is np.ndarray and values.dtype.kind != "O":
        return values
    if isinstance(values, list | tuple) and not all(map(np.isscalar, values)):
        return np.array([unmasked(item, fill) for item in values])
    if hasattr(values, "isna"):
        empty = np.asarray(values.isna())
    else:
        empty = np.asarray(getattr(values, "mask", False))
    plain = np.asarray(getattr(values, "unmasked", values))
    if plain.dtype.kind == "O":
        absent = [cell is None or type(cell).__name__ == "NAType" for cell in plain.flat]
        return np.where(empty | np.reshape(absent, plain.shape), fill, plain).astype(np.float64)
    return np.where(empty, fill, plain) if empty.any() else plain

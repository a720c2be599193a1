"""Rows in the layout that the kernels read: blocks with one line per quantity."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from photzplug._ext import gpz as kernels

BLOCK_ROWS = kernels.BLOCK_ROWS


def group_by_missing(x: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each pattern of missing features, with the numbers of its rows."""
    missing = np.isnan(x)
    if not missing.any():
        return [(np.zeros(x.shape[1], bool), np.arange(len(x)))]
    order = np.lexsort(np.packbits(missing, axis=1).T)
    starts = 1 + np.flatnonzero((missing[order[1:]] != missing[order[:-1]]).any(axis=1))
    return [(missing[rows[0]], rows) for rows in np.split(order, starts)]


def new_blocks(n_blocks: int, n_lines: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    lines = kernels.scratch(n_blocks * n_lines, np.dtype(dtype).itemsize)
    return lines.reshape(n_blocks, n_lines, BLOCK_ROWS)


def to_blocks(values: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
    """(rows, lines) as (blocks, lines, BLOCK_ROWS). Padding and NaN become zero."""
    padded = np.zeros((len(values) + -len(values) % BLOCK_ROWS, values.shape[1]), dtype)
    np.copyto(padded[: len(values)], values, where=~np.isnan(values))
    blocks = new_blocks(len(padded) // BLOCK_ROWS, values.shape[1], dtype)
    blocks.mT[:] = padded.reshape(blocks.mT.shape)
    return blocks


def input_blocks(
    x: np.ndarray, sigma: np.ndarray | None, dtype: DTypeLike = np.float64
) -> tuple[np.ndarray, np.ndarray | None]:
    """[1, x] and its noise [0, sigma]."""
    noise = None if sigma is None else to_blocks(np.insert(sigma, 0, 0, axis=1), dtype)
    return to_blocks(np.insert(x, 0, 1, axis=1), dtype), noise


def log_values(x: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """ln phi, of shape (bases, rows and their padding). Missing features count as zero."""
    inputs, _ = input_blocks(x, None)
    values = new_blocks(len(inputs), len(coefficients))
    kernels.log_values(inputs, coefficients, values)
    return np.ascontiguousarray(values.swapaxes(0, 1)).reshape(len(coefficients), -1)

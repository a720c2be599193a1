"""The promises that all plugins make about what they give for a set of rows."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from photzplug.contracts import Deriver, Plugin
from photzplug.data.panel import Panel
from photzplug.data.sources import Sources
from photzplug.errors import PluginError
from photzplug.model import encoding


def require(kept: Any, plugin: Plugin | type[Plugin], promise: str) -> None:
    if not kept:
        raise PluginError(f"the plugin {plugin.name!r} must {promise}")


def close(found: np.ndarray, expected: np.ndarray) -> bool:
    """Equal, but for float32 rounding."""
    return found.shape == expected.shape and np.allclose(
        found, expected, rtol=2e-3, atol=2e-3, equal_nan=True
    )


def check_rowwise(
    make: Callable[[], Any], apply: Callable[[Any, Any], np.ndarray], rows: Sources | Panel
) -> None:
    """`make` gives a newly fitted plugin, and `apply` its output, with one row for each row."""
    plugin, content = make(), _content(rows)
    state = _saved_form(plugin)
    expected = apply(plugin, rows)
    require(_content(rows) == content, plugin, "not change the arrays that it is given")
    require(_saved_form(plugin) == state, plugin, "not change what it has learned when applied")

    def same(promise: str, other: Plugin = plugin, given: Sources | Panel = rows) -> None:
        require(close(apply(other, given), expected), plugin, f"give the same result {promise}")

    same("each time")
    if not isinstance(plugin, Deriver):
        same("whether or not a source has a z_spec", given=_blinded(rows))
    same("once saved and loaded", encoding.reloaded(plugin))
    same("when fitted again: draw random numbers from training.rng, or a fixed seed", make())
    try:
        copy = pickle.loads(pickle.dumps(plugin))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise PluginError(f"the plugin {plugin.name!r} must be picklable: {error}") from error
    same("once pickled", copy)

    shuffled = np.random.default_rng(0).permutation(len(rows))
    chunks = [*np.array_split(shuffled, 4), *np.arange(6)[:, None]]
    promise = "give a source the same result in any chunk"
    for chunk in chunks:
        require(close(apply(plugin, rows[chunk]), expected[chunk]), plugin, promise)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda chunk: apply(plugin, rows[chunk]), chunks * 3))
    for chunk, values in zip(chunks * 3, found, strict=True):
        require(close(values, expected[chunk]), plugin, "give the same result on several threads")


def _blinded(rows: Sources | Panel) -> Sources | Panel:
    if isinstance(rows, Panel):
        return replace(rows, sources=rows.sources.without_spectra())
    return rows.without_spectra()


def _content(rows: Sources | Panel) -> list[bytes]:
    if isinstance(rows, Panel):
        arrays = [rows.prior.values, rows.magnitude, *(m.pdfs.values for m in rows.members)]
        return [*_content(rows.sources), *(array.tobytes() for array in arrays)]
    arrays = [rows.flux, rows.error, rows.state, rows.magnitudes, *rows.columns.values()]
    return [array.tobytes() for array in arrays]


def _saved_form(plugin: Plugin) -> tuple[str, list[bytes]]:
    arrays: list[np.ndarray] = []
    return repr(encoding.encode(plugin, arrays)), [array.tobytes() for array in arrays]

"""Calling plugins, and holding what they return to its contract."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields, replace

import numpy as np
from numpy.typing import ArrayLike

from photzplug.contracts import (
    CLASSES,
    CatalogFormat,
    Classifier,
    Combiner,
    Deriver,
    Estimator,
    Outcome,
    OutputColumn,
    Plugin,
    Prediction,
    Prior,
    PzFormat,
    PzReader,
    Selector,
    TableReader,
    Weighting,
)
from photzplug.data.forms import Densities, Gaussians, Mixture
from photzplug.data.grid import Grid
from photzplug.data.masked import unmasked
from photzplug.data.panel import Panel
from photzplug.data.pdfs import PDFs
from photzplug.data.raw import RawPz
from photzplug.data.sources import GALAXY, Sources
from photzplug.errors import InputError, PhotzplugError, PluginError


@contextmanager
def blaming(
    plugin: Plugin | PzReader | TableReader, action: str, also: type[Exception] | tuple[()] = ()
) -> Iterator[None]:
    """Name the plugin in any unforeseen error, and in errors of the type `also`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, PhotzplugError | MemoryError) and not isinstance(error, also):
            raise
        if isinstance(error, OSError) and isinstance(plugin, PzFormat | CatalogFormat):
            raise  # The file is at fault, and the caller says so.
        plain = isinstance(error, PhotzplugError | _Breach)
        cause = str(error) if plain else f"{type(error).__name__}: {error}"
        name = plugin.name if isinstance(plugin, Plugin) else type(plugin).__name__
        raise PluginError(f"the plugin {name!r} failed to {action}: {cause}") from error


class _Breach(Exception):
    """A plugin returned what its contract forbids. `blaming` adds whose fault that is."""


def estimate(estimator: Estimator, sources: Sources, rows: np.ndarray | None, grid: Grid) -> RawPz:
    """The estimator's P(z) for the given rows of `sources`, by default all."""
    chosen = sources if rows is None else sources[rows]
    with blaming(estimator, "predict", InputError):
        densities = estimator.predict(chosen)
        columns = densities.columns if isinstance(densities, Prediction) else {}
        densities = densities.pz if isinstance(densities, Prediction) else densities
        _check_form(densities, len(chosen))
        found = RawPz(densities, grid, len(sources), rows)
        found.columns = _checked_columns(estimator, columns, len(chosen))
        if isinstance(densities, Gaussians):
            _check_gaussians(densities)
        elif isinstance(densities, Mixture):
            _check_mixture(densities)
        elif isinstance(densities, PDFs):
            _check_values(densities)
    return found


def derive(deriver: Deriver, outcome: Outcome) -> dict[str, np.ndarray]:
    with blaming(deriver, "derive", InputError):
        return _checked_columns(deriver, deriver.derive(outcome), len(outcome.sources))


def classify(classifier: Classifier, sources: Sources, estimated: np.ndarray | None) -> np.ndarray:
    with blaming(classifier, "classify"):
        found, shape = (
            unmasked(classifier.predict(sources, estimated)),
            (len(sources), len(CLASSES)),
        )
        if found.shape != shape:
            raise _Breach(f"it returned shape {found.shape}, not {shape}")
        if not ((found >= 0).all() and (abs(found @ np.ones(len(CLASSES)) - 1) < 1e-4).all()):
            raise _Breach("it returned NaN, or probabilities that are negative or do not sum to 1")
    return found


def output_columns(plugin: Estimator | Deriver) -> list[OutputColumn]:
    with blaming(plugin, "declare its columns"):
        columns = list(plugin.output_columns())
        for column in columns:
            if not isinstance(column, OutputColumn) or np.dtype(column.dtype).kind not in "biuf":
                raise _Breach(f"{column!r} is not an OutputColumn of numbers")
    return columns


def _checked_columns(
    plugin: Estimator | Deriver, columns: Mapping[str, ArrayLike], n_rows: int
) -> dict[str, np.ndarray]:
    declared = {column.name: column.dtype for column in plugin.output_columns()}
    if columns.keys() != declared.keys():
        raise _Breach(f"it declares the columns {list(declared)}, but gave {list(columns)}")
    checked = {}
    for name, dtype in declared.items():
        values = unmasked(columns[name])
        if values.shape != (n_rows,) or not np.can_cast(values.dtype, dtype, "same_kind"):
            raise _Breach(
                f"it gave {name} as {values.dtype} {values.shape}, not {dtype} ({n_rows},)"
            )
        checked[name] = values.astype(dtype, copy=False)
    return checked


def read_cells(
    table: TableReader, columns: Sequence[str], start: int, stop: int
) -> dict[str, np.ndarray]:
    with blaming(table, "read a table"):
        cells = table.read(columns, start, stop)
        for name in columns:
            if len(cells[name]) != stop - start:
                raise _Breach(f"it returned {len(cells[name])} rows of {name}, not {stop - start}")
    return cells


def read_rows(reader: PzReader, rows: np.ndarray) -> Densities:
    with blaming(reader, "read P(z)"):
        densities = reader.read(rows)
        _check_form(densities, len(rows))
    return densities


def prior_density(prior: Prior, sources: Sources, grid: Grid) -> PDFs:
    with blaming(prior, "evaluate", InputError):
        density, shape = np.asarray(prior.evaluate(sources, grid)), (len(sources), len(grid))
        if density.shape not in (shape, shape[1:]):
            raise _Breach(f"it returned shape {density.shape}, not {shape} or {shape[1:]}")
        pdfs = PDFs.from_density(grid, np.atleast_2d(density))
        if not pdfs.present.all():
            raise _Breach("it returned NaN, or zero at every redshift")
    return pdfs if density.ndim == 2 else pdfs[np.zeros(len(sources), int)]


def combine(combiner: Combiner, panel: Panel) -> PDFs:
    with blaming(combiner, "combine", InputError):
        pdfs = combiner.combine(panel)
        if not isinstance(pdfs, PDFs) or pdfs.likelihood or pdfs.grid != panel.grid:
            raise _Breach("it must return PDFs of densities on the panel's grid")
        _check_form(pdfs, len(panel))
        _check_values(pdfs)
        wanted = panel.any_present
        if (wanted & ~pdfs.present).any():
            raise _Breach("it gave NaN, or no P(z), to a source that has members")
    return pdfs if (wanted == pdfs.present).all() else replace(pdfs, present=wanted).normalise()


def weigh(weighting: Weighting, training: Sources, photometric: Sources) -> np.ndarray:
    """Weights with a mean of 1."""
    if not len(training):
        return np.ones(0)
    with blaming(weighting, "weigh"):
        weights = np.asarray(weighting.weigh(training, photometric), np.float64)
        usable = (weights >= 0).all() and 0 < weights.sum() < np.inf
        if weights.shape != (len(training),) or not usable:
            raise _Breach("it must return a finite weight, not negative, for each training row")
    return weights / weights.mean()


def with_populations(selectors: Mapping[str, Selector], sources: Sources) -> Sources:
    masks, rest = {}, np.ones(len(sources), bool)
    for name, selector in selectors.items():
        with blaming(selector, "select"):
            masks[name] = mask = np.asarray(selector.select(sources))
            if mask.shape != rest.shape or mask.dtype != bool:
                raise _Breach(f"it returned {mask.dtype} {mask.shape}, not one bool per source")
        rest &= ~mask
    return replace(sources, populations=masks | {GALAXY: rest})


def _check_form(densities: object, n_rows: int) -> None:
    if not isinstance(densities, Densities):
        raise _Breach(
            f"it returned a {type(densities).__name__}, not Gaussians, Mixture, Samples or "
            "PDFs.from_density(Grid(z), array)"
        )
    ndim = 1 if isinstance(densities, Gaussians) else 2
    for name in per_row_fields(densities):
        shape = np.shape(getattr(densities, name))
        if len(shape) != ndim or shape[0] != n_rows:
            raise _Breach(f"it returned {name} of shape {shape} for {n_rows} sources")


def per_row_fields(densities: Densities) -> list[str]:
    """The names of the arrays that have a row for each source."""
    if isinstance(densities, PDFs):
        return ["values"]
    required = [field.name for field in fields(densities) if field.default is MISSING]
    return [name for name in required if name not in ("edges", "levels")]


def _check_values(pdfs: PDFs) -> None:
    if pdfs.values.dtype != np.float32 or not pdfs.values.flags.c_contiguous:
        raise _Breach("its PDFs were not built by from_density or from_ln_likelihood")
    least = pdfs.values.min(initial=0)
    if np.isnan(least) or (least < 0 and not pdfs.likelihood):
        raise _Breach(f"it returned {'NaN' if np.isnan(least) else 'negative'} densities")


def _check_gaussians(gaussians: Gaussians) -> None:
    if (np.isfinite(gaussians.mean) & ~(np.asarray(gaussians.sigma) >= 0)).any():
        raise _Breach("it returned a NaN or negative sigma beside a finite mean")


def _check_mixture(mixture: Mixture) -> None:
    weights = np.asarray(mixture.weights)
    sound = np.isfinite(weights + mixture.means + mixture.sigmas)
    if sound.all():
        return
    counted = weights != 0
    if ((counted & sound).any(axis=1) & (counted & ~sound).any(axis=1)).any():
        raise _Breach("it returned NaN in some of a source's components")

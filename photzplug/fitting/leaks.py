"""Refusing inputs in which the spectroscopic redshift is hidden. Scores on them would be false."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from photzplug.contracts import TableReader
from photzplug.data.forms import Densities, Gaussians, Histograms, Mixture, Quantiles, Samples
from photzplug.data.grid import Grid
from photzplug.data.markers import as_numbers, as_words
from photzplug.data.pdfs import PDFs
from photzplug.data.sources import Sources
from photzplug.errors import InputError

LEAST_ROWS = 10
_BANDS_TO_PIN = 15  # so many can truly put every source on the nearest node of a coarse grid
_PHOTO_Z = re.compile(r"phot.?z|z.?(phot|ph|peak|a|m[12l]|med|median|pdf)$|z.?phot", re.IGNORECASE)


def copies_redshifts(values: np.ndarray, z: np.ndarray) -> bool:
    """Whether the values are `z` itself, to any rounding, far more often than just beside it."""
    known = np.isfinite(values) & np.isfinite(z)
    values, z = values[known].astype(np.float64), z[known]
    if len(z) < LEAST_ROWS:
        return False
    for decimals in range(2, 7):  # to the coarser rounding of the two
        digits = np.stack([values, z]) * 10.0**decimals
        if (np.abs(digits - np.rint(digits)) < 0.01 + 2e-7 * np.abs(digits)).mean(
            axis=1
        ).max() > 0.9:
            break
    gaps = np.abs(digits[0] - digits[1])
    equal, beside = (gaps <= 0.51).sum(), ((gaps > 0.51) & (gaps <= 2.55)).sum()
    return bool(equal >= max(LEAST_ROWS, 0.02 * len(z), 5 * (beside + 1)))


def require_honest_columns(
    columns: Iterable[str], labelled: Sources, sample: Sources, n_rows: int
) -> None:
    """No column that is learned from may hold the redshift, or exist only where there is one.

    `sample` is a random draw from all `n_rows` rows of the catalogue.
    """
    others = sample[np.isnan(sample.z_spec) & ~sample.excluded]
    for name in columns:
        cells = labelled.columns[name]
        if cells.ndim != 1:
            continue
        if cells.dtype.kind in "fiu" and copies_redshifts(labelled.numbers(name), labelled.z_spec):
            raise InputError(
                f"column {name!r} holds the spectroscopic redshift of sources that have one, so it "
                "cannot be learned from. Use a purely photometric column"
            )
        if not len(others) or not len(labelled):
            continue
        words, counts = np.unique(_as_text(others.columns[name]), return_counts=True)
        n_with = int((_as_text(cells) != words[counts.argmax()]).sum())
        share_with, share_without = n_with / len(labelled), 1 - counts.max() / len(others)
        n_without = share_without * len(others) * n_rows / len(sample)
        rare = share_without < 0.1 * share_with and share_with * len(others) >= LEAST_ROWS
        if rare and n_without < 0.25 * n_with:
            raise InputError(
                f"column {name!r} has a value for {share_with:.0%} of the sources with a spectrum "
                f"and {share_without:.1%} of the rest, so it comes from the spectra, and scores "
                "with it would be false. Leave it out or, if it is a class, make it a population"
            )


def require_pure_spectra(table: TableReader, column: str, z_spec: np.ndarray) -> None:
    """Refuse a `z_spec` that is a photo-z column with the spectra filled in, as `z_best` is."""
    for name in filter(_PHOTO_Z.search, table.columns):
        cells = table.read([name], 0, len(z_spec))[name]
        if name.casefold() == column.casefold() or cells.dtype.kind != "f" or cells.ndim != 1:
            continue
        photo_z = as_numbers(cells, name)
        known = (photo_z > 0.01) & (photo_z < 9)
        equal = np.isclose(photo_z, z_spec, rtol=0, atol=1e-4)[known]
        complete = known.any() and np.isfinite(z_spec[known]).mean() > 0.98
        if complete and 0.1 < equal.mean() < 0.99 and copies_redshifts(photo_z, z_spec):
            raise InputError(
                f"z_spec: column {column!r} equals {name!r} in {equal.mean():.0%} of the rows, so "
                "it mixes photometric redshifts with the spectra. Name a column of spectra alone, "
                "or pick them with z_spec.quality"
            )


def require_free_redshifts(
    name: str, labelled: Densities, z: np.ndarray, others: Densities | None, n_bands: int
) -> None:
    """Refuse a member that was given the answer. `others` are its P(z) where there is no `z`."""
    if isinstance(labelled, PDFs | Histograms):
        fixed = _is_pinned(_gridded(labelled), z, others, n_bands)
    else:
        fixed = copies_redshifts(_centres(labelled), z)
    if fixed:
        raise InputError(
            f"external.{name} gives each source with a spectrum its spectroscopic redshift, so it "
            "is no photometric estimate. Run that code again with the redshift free (not "
            "FIX_ZSPEC, ZFIX or ONLY_TYPE), or use a column that is purely photometric"
        )


def _is_pinned(pdfs: PDFs, z: np.ndarray, others: Densities | None, n_bands: int) -> bool:
    if pdfs.present.sum() < 2 * LEAST_ROWS or _on_one_node(pdfs, z)[pdfs.present].mean() < 0.97:
        return False
    if not isinstance(others, PDFs | Histograms) or len(free := _gridded(others)) < LEAST_ROWS:
        return n_bands < _BANDS_TO_PIN
    # A survey of narrow bands is as sharp without spectra, and at many redshifts.
    modes = free.summarise()["z_mode"]
    commonest = np.unique(modes[free.present], return_counts=True)[1].max(initial=0)
    return bool(_on_one_node(free, modes).mean() < 0.3 or commonest > 0.5 * len(free))


def _on_one_node(pdfs: PDFs, z: np.ndarray) -> np.ndarray:
    nodes = pdfs.grid.z
    reach = 1.6 * np.interp(z, nodes[1:], np.diff(nodes))
    return pdfs.probability(z - reach, z + reach) > 0.99


def _gridded(densities: PDFs | Histograms) -> PDFs:
    own = densities.grid if isinstance(densities, PDFs) else Grid(densities.edges)
    return densities.on(own)


def _centres(densities: Gaussians | Mixture | Samples | Quantiles) -> np.ndarray:
    match densities:
        case Gaussians():
            return np.asarray(densities.mean)
        case Mixture():
            heaviest = np.argmax(densities.weights, axis=1)[:, None]
            means = np.take_along_axis(np.asarray(densities.means), heaviest, axis=1)[:, 0]
            return np.expm1(means) if densities.log1p else means
        case Samples():
            return np.median(np.asarray(densities.draws), axis=1)
    middle = np.abs(np.asarray(densities.levels) - 0.5).argmin()
    return np.asarray(densities.redshifts)[:, middle]


def _as_text(cells: np.ndarray) -> np.ndarray:
    words = as_words(cells)
    return np.where(words == "nan", "", words)

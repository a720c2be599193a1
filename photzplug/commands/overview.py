"""Applying a model to a random sample of its catalogue, for the report."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from photzplug.config.field import Config
from photzplug.inputs.joined_catalog import Partition, ReadSettings
from photzplug.metrics.validation import subsets
from photzplug.model.block import Block
from photzplug.model.model import Model
from photzplug.plugin_host import calls
from photzplug.report.overview import Overview
from photzplug.report.page import Report
from photzplug.subprocesses import Subprocesses

MOST_ROWS = 10_000
MOST_PARTITIONS = 32


def report_on(
    model: Model,
    config: Config,
    partitions: Sequence[Partition],
    folder: Path,
    others: Subprocesses | None = None,
) -> None:
    """Write in `folder` the report on a `model` fitted to `config` and its `partitions`."""
    reading = model.reading(accept_zero_points=config.accept_zero_points)
    report = Report(model.validation, others or Subprocesses())
    report.write(folder, config.name, overview_of(model, partitions, reading))


def overview_of(
    model: Model, partitions: Sequence[Partition], reading: ReadSettings
) -> Overview | None:
    """Describe a model's output, with no use of the true redshifts.

    Args:
        model: A fitted model.
        partitions: Its catalogue and external members.
        reading: How to read them.

    Returns:
        The output for at most about `MOST_ROWS` random rows, and the members' SED fits.
        None if the catalogue has no rows.
    """
    parts, magnitudes, counts = [], [], Counter[str]()
    stacks: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(model.working_grid)))
    for block in _sampled_blocks(model, partitions, reading):
        sources = block.completed().sources
        pdfs, columns = block.conclude(model.output)
        parts.append(columns)
        magnitudes.append(sources.magnitude() if sources.bands else np.full(len(sources), np.nan))
        counts.update({one.name: int(one.pdfs.present.sum()) for one in block.panel.members})
        not_a_star = 1 - np.nan_to_num(columns.get("p_star", 0))
        for name, mask in subsets(sources).items():
            stacks[name] += pdfs.stack(mask * not_a_star)
    if not parts:
        return None
    fits, remarks = {}, list[str]()
    for name, estimator in model.final_chain.estimators.items():
        with calls.blaming(estimator, "describe its fit"):
            if fit := estimator.photometry_fit():
                fits[name] = fit
                remarks += estimator.notes_
    columns = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    magnitude, band = np.concatenate(magnitudes), model.spec.reference_band
    return Overview(
        model.working_grid,
        columns,
        dict(stacks),
        magnitude,
        band,
        counts,
        fits,
        remarks,
        model.notes,
        model.class_validation,
    )


def _sampled_blocks(
    model: Model, partitions: Sequence[Partition], reading: ReadSettings
) -> Iterator[Block]:
    rng = np.random.default_rng(0)
    sizes = np.array([reading.open(partition.catalog).n_rows for partition in partitions])
    chosen = np.sort(rng.permutation(np.flatnonzero(sizes))[:MOST_PARTITIONS])
    shares = np.ceil(sizes[chosen] * min(MOST_ROWS / (sizes[chosen].sum() or 1), 1)).astype(int)
    for place, share in zip(chosen, shares, strict=True):
        opened = model.check(partitions[place].open(reading))
        rows = np.sort(rng.choice(len(opened), share, replace=False))
        sources = calls.with_populations(model.selectors, opened.read_rows(rows))
        has_ids = opened.catalog.has_ids
        known = model.folds.known.rows_of(sources, has_ids)
        shifts = opened.finding.shifts if opened.finding else None
        yield from model.blocks(sources, known, opened.joined, rows, shifts=shifts, has_ids=has_ids)

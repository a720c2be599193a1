"""Scoring files side by side, on the sources that all of them list."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.commands.evaluate.columns import split_files
from photzplug.commands.evaluate.context import Field, Summary
from photzplug.commands.evaluate.files import FINE_STEP, Candidate
from photzplug.commands.evaluate.truth import Truth
from photzplug.commands.merge import Members, merge_config
from photzplug.config.field import ConfigLike, load_config
from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH
from photzplug.data.panel import Member, Panel
from photzplug.data.pdfs import PDFs
from photzplug.data.sources import Sources
from photzplug.errors import ConfigError, InputError, OutputError
from photzplug.fitting import leaks
from photzplug.fitting.compared import require_photometric
from photzplug.metrics.points import PointEstimates
from photzplug.metrics.validation import Explanation, Scores, Validation
from photzplug.model.chunks import rows_per_chunk
from photzplug.output.scores import score_names, write_scores
from photzplug.storage import staging
from photzplug.storage.names import PROVENANCE
from photzplug.subprocesses import Subprocesses

DEFAULT_FOLDER = "evaluation"
_ROWS_FOR_LEAKS = 5000


def evaluate(
    files: Members,
    truth: Any,
    z_column: str | None = None,
    id_column: str | None = None,
    field: ConfigLike | None = None,
    columns: Sequence[Any] = (),
) -> Validation:
    """Score output folders or other codes' P(z) files against a table of true redshifts.

    Args:
        files: Paths, readers or P(z) in memory, listed or keyed by name. A path may be of a table
            with a column of photo-z. One that holds copies of the true redshifts is refused.
        truth: A table, or its path.
        z_column: Its column of redshifts, if that has no usual name.
        id_column: Its column of ids, likewise.
        field: A configuration that gives the sources' populations and photometry. Without one they
            come from the first of the files that is a photzplug output.
        columns: Photo-z in the files or else in `truth`: each a name, or a list of that and the
            names of its 68% bounds. They, and the field's `[compare]`, go in `compared`.

    Returns:
        The scores on the sources that all the files list. Each file is a method with the role
        "member".
    """
    if not files and not columns:
        raise ConfigError("there is nothing to evaluate: give P(z) files, or --column")
    config = load_config({} if field is None else field)
    known = Truth.read(truth, z_column, id_column, config.spec.id)
    files, tabled = split_files(files, columns, known, truth, id_column or config.spec.id)
    config = merge_config(files, field) if files else config.for_merging({})
    candidates = [
        Candidate.open(name, entry, known, config.spec.id)
        for name, entry in config.external.items()
    ]
    first = candidates[0] if candidates else None
    notes = [note for one in candidates for note in one.notes] + [one.note for one in tabled]
    output = next((candidate for candidate in candidates if candidate.folder), None)
    usable = np.isfinite(known.z)
    chosen = np.all([usable, *((one.rows != NO_MATCH) & one.unseen for one in candidates)], axis=0)
    for column in tabled:
        chosen &= column.rows != NO_MATCH

    context = None
    if field is not None:
        context = Field.configured(config)
        places = context.rows_of(known)
        chosen &= places != NO_MATCH
    elif output is not None:
        context, places = Field.behind(output, notes), output.rows
    if not chosen.any():
        raise InputError(
            f"none of the {usable.sum():,} sources with a redshift in {known.name} is in every "
            f"file{'' if field is None else ' and in the field'}, and held out"
        )
    rows = np.flatnonzero(chosen)
    if first:
        rows = rows[np.argsort(first.rows[rows])]  # so that a chunk lies together in the file
    notes.append(
        f"{len(rows):,} sources were scored: of the {len(known.z):,} rows of {known.name}, those "
        f"that have a redshift in {known.column!r} ({usable.sum():,}) and are in every file."
    )

    sources = context.read(places[rows]) if context else Sources.from_ids(rows)
    sources = replace(sources, ids=_ids(known, first, rows), z_spec=known.z[rows])
    summary = Summary.read(output) if output else None
    if output and summary and context is None:
        masks = {name: mask[output.rows[rows]] for name, mask in summary.populations.items()}
        sources = replace(sources, populations=masks)
    flagged = summary if output is first else None
    grid = _common_grid(candidates)
    compared = [column.points[column.rows[rows]] for column in tabled]
    compared += [
        PointEstimates.read(name, entry, sources.columns) for name, entry in config.compare.items()
    ]
    for points in compared:
        require_photometric(points.name, points.z, sources.z_spec)
    return Validation(
        grid,
        sources,
        [_score(candidate, rows, sources, grid) for candidate in candidates],
        magnitude=sources.magnitude() if sources.bands else None,
        flags=flagged.flags[first.rows[rows]] if flagged and first else None,
        sample=context.sample() if context else None,
        sample_flags=flagged.sample_flags() if flagged and context else None,
        radio=context.radio if context else None,
        explain=lambda some: _explain(candidates, rows[some], sources[some], grid),
        notes=notes,
        compared=compared,
        cosmology=context.cosmology if context else None,
    )


def write_evaluation(
    validation: Validation,
    out: Path | None,
    overwrite: bool,
    report: bool,
    others: Subprocesses | None = None,
) -> Path:
    """Write metrics.json and the report.

    Args:
        validation: What `evaluate` gave.
        out: The folder, or None for a new one.
        overwrite: Whether to replace an earlier evaluation there.
        report: Whether to write the report, which needs some P(z).
        others: Processes that help to draw it.

    Returns:
        The folder.
    """
    if out is None:
        names = (f"{DEFAULT_FOLDER}-{n}" if n > 1 else DEFAULT_FOLDER for n in count(1))
        out = Path(next(name for name in names if not os.path.lexists(name)))
    signature = out.expanduser() / PROVENANCE
    # Overwriting replaces all of an earlier output, which here would be the P(z) themselves.
    if signature.is_file() and "evaluated" not in staging.read_json(signature):
        raise OutputError(f"{out} holds another command's output; give -o a folder of its own")
    scored = [one.name for part in (validation.methods, validation.compared) for one in part]
    report = report and bool(validation.methods)
    entries = [*score_names(report), PROVENANCE]
    with staging.staged_folder(out, entries, {}, overwrite) as stage:
        write_scores(validation, stage.folder)
        if report:
            from photzplug.report.page import Report

            Report(validation, others or Subprocesses()).write(stage.folder, ", ".join(scored))
        staging.sign(stage, evaluated=scored)
    return out


def _ids(truth: Truth, first: Candidate | None, rows: np.ndarray) -> np.ndarray:
    if truth.ids is not None:
        return truth.ids[rows]
    return rows if first is None or first.ids is None else first.ids[first.rows[rows]]


def _common_grid(candidates: Sequence[Candidate]) -> Grid:
    if len({candidate.grid for candidate in candidates}) == 1:
        return candidates[0].grid
    return Grid.uniform(0, max((one.grid.z[-1] for one in candidates), default=1), FINE_STEP)


def _score(candidate: Candidate, rows: np.ndarray, sources: Sources, grid: Grid) -> Scores:
    size = rows_per_chunk(candidate.grid)
    parts = [
        Scores.score(
            candidate.name, "member", candidate.kind, candidate.read(rows[chunk]), sources[chunk]
        )
        for chunk in (slice(start, start + size) for start in range(0, len(rows), size))
    ]
    method = Scores.concatenate(parts)
    _require_estimates(candidate, method, rows, sources)
    stacks = {
        name: np.interp(grid.z, candidate.grid.z, stack, left=0, right=0)
        for name, stack in method.stacks.items()
    }
    return replace(method, stacks=stacks)


def _require_estimates(
    candidate: Candidate, method: Scores, rows: np.ndarray, sources: Sources
) -> None:
    """Refuse a file that was given the answer, for all of its sources or for some."""
    # A median on a grid is good to about four decimals, which no true estimate is.
    require_photometric(candidate.name, method.rows["z1_median"].round(4), sources.z_spec)
    # On the scoring grid a narrow P(z) loses those decimals, so the file's own form is tried too.
    some, reader = slice(None, None, len(rows) // _ROWS_FOR_LEAKS + 1), candidate.joined.reader
    unscored = np.setdiff1d(np.arange(min(len(reader), 10 * _ROWS_FOR_LEAKS)), candidate.rows[rows])
    others = reader.read(unscored[:_ROWS_FOR_LEAKS]) if len(unscored) else None
    own, places = np.unique(candidate.rows[rows[some]], return_index=True)
    z, n_bands = sources.z_spec[some][places], len(sources.bands)
    leaks.require_free_redshifts(candidate.name, reader.read(own), z, others, n_bands)


def _explain(
    candidates: Sequence[Candidate], rows: np.ndarray, sources: Sources, grid: Grid
) -> Explanation:
    first, *others = (Member(one.name, one.kind, one.read(rows).on(grid)) for one in candidates)
    nothing = np.zeros(len(rows))
    panel = Panel(sources, others, PDFs.absent(grid, len(rows)), nothing, nothing)
    return Explanation(panel, first.pdfs)

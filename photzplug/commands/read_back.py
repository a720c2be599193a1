"""Going back to an output folder: its results, and the members behind a source's P(z)."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from photzplug.catalog import open_table
from photzplug.config.field import load_config
from photzplug.contracts import Estimator
from photzplug.data.grid import Grid
from photzplug.data.ids import NO_MATCH, IdIndex, as_ids
from photzplug.data.pdfs import PDFs
from photzplug.data.sed_fit import BestSed
from photzplug.data.sources import Sources
from photzplug.errors import InputError
from photzplug.inputs.external import External, read_pz
from photzplug.inputs.joined_catalog import ReadSettings
from photzplug.inputs.partitions import find_partitions
from photzplug.metrics.validation import Explanation
from photzplug.model import saving
from photzplug.model.folds import UNSEEN
from photzplug.model.grid_choice import reach_of_members
from photzplug.model.model import Model
from photzplug.model.result import Result
from photzplug.plugin_host import calls
from photzplug.plugin_host.detect import native_format
from photzplug.storage.names import MODEL, PROVENANCE, find_summary, pz_name
from photzplug.storage.staging import read_json, staged_file


def read_result(folder: str | os.PathLike[str], start: int = 0, stop: int | None = None) -> Result:
    """Read an output back, whether its P(z) are on the grid or compact.

    Args:
        folder: The output. For another consensus than the main one, give its file, such as
            pz_template.hdf5.
        start: The first row.
        stop: The row after the last. By default, the end.

    Returns:
        The P(z) and the summary's columns.
    """
    folder, suffix = Path(folder).expanduser(), ""
    if folder.is_file():
        _, underscore, consensus = folder.stem.partition("_")
        folder, suffix = folder.parent, underscore + consensus
    reader = read_pz(folder / pz_name(suffix) if suffix else folder, native_format())
    start, stop, _ = slice(start, stop).indices(len(reader))
    if start >= stop:
        raise InputError(f"{folder} has {len(reader):,} rows, and none from {start:,} to {stop:,}")
    densities = reader.read(np.arange(start, stop))
    pdfs = densities.on(densities.grid if isinstance(densities, PDFs) else Grid.uniform())
    table = open_table(find_summary(folder, suffix))
    columns = table.read(table.columns, start, stop)
    ids = reader.packed_ids
    return Result(pdfs, columns if ids is None else columns | {"id": ids[start:stop]})


def reopen(folder: Path, made: Mapping[str, Any]) -> tuple[Model, ReadSettings]:
    """The model in an output `folder`, and how it read the catalogue. `made` is the provenance."""
    model, given = saving.load(folder), (made["catalog"], made["external"], made["absent"])
    field = load_config(made["field"]) if made.get("field") else None
    corrections, columns = made.get("zero_point_corrections"), made.get("columns")
    return model, model.application(*given, corrections, field=field, columns=columns).reading


def explain(folder: str | os.PathLike[str], ids: Sequence[int | str]) -> Explanation:
    """Recompute some sources' members from the folder's model and the inputs that it was given.

    Args:
        folder: The output of run, predict or merge.
        ids: The sources.

    Returns:
        Their calibrated members, prior and consensus, in the order of `ids`.
    """
    return _explain(Path(folder).expanduser(), ids)[0]


def _explain(
    folder: Path, ids: Sequence[int | str]
) -> tuple[Explanation, list[Mapping[str, Estimator]]]:
    """Also gives each source's estimators, which are those that never saw its spectrum."""
    if not (folder / PROVENANCE).is_file() or not (folder / MODEL).is_file():
        raise InputError(f"{folder} is not the output of run, predict or merge: it has no model")
    made = read_json(folder / PROVENANCE)
    members_in_files = all("path" in entry for entry in made["external"].values())
    if not members_in_files or not (made["catalog"] or made["external"]):
        raise InputError(f"{folder} was made from tables in memory, which cannot be read again")
    external = {
        name: External.parse(entry, name, folder) for name, entry in made["external"].items()
    }
    wanted = as_ids(np.array(list(dict.fromkeys(map(str, ids)))), "the ids")
    parts, missing = [], np.ones(len(wanted), bool)
    folds = np.full(len(wanted), UNSEEN)
    model, reading = reopen(folder, made)
    partitions = find_partitions(made["catalog"], external, reading.spec.id is None)
    model = model.reaching(reach_of_members(partitions))
    for partition in partitions:
        opened = partition.open(reading)
        rows = IdIndex(opened.catalog.packed_ids(), opened.catalog.name).rows_of(wanted)
        places = np.flatnonzero(missing & (rows != NO_MATCH))
        if len(places := places[np.argsort(rows[places])]):
            sources = calls.with_populations(model.selectors, opened.read_rows(rows[places]))
            known = model.folds.known.rows_of(sources, opened.catalog.has_ids)
            parts.append((places, model.explain(sources, known, opened.joined, rows[places])))
            missing[places], folds[places] = False, model.folds.of_rows(known)
        if not missing.any():
            break
    else:
        raise InputError(f"{folder} has no source with the id {wanted[missing][0]}")
    order = np.argsort(np.concatenate([places for places, _ in parts]))
    sources = Sources.concatenate([part.panel.sources for _, part in parts])[order]
    chains = [model.final_chain if fold == UNSEEN else model.fold_chains[fold] for fold in folds]
    return Explanation.assemble(sources, parts), [chain.estimators for chain in chains]


def _best_seds(
    explanation: Explanation, row: int, estimators: Mapping[str, Estimator]
) -> dict[float, BestSed]:
    """A source's SED at each peak of its consensus, from the first member that can give any."""
    source, peaks = explanation.panel.sources[row : row + 1], explanation.consensus.summarise()
    medians = [float(z) for key in ("z1_median", "z2_median") if np.isfinite(z := peaks[key][row])]
    for member in explanation.panel.members:
        if (estimator := estimators.get(member.name)) and member.pdfs.present[row]:
            seds = {}
            for z in medians:
                # Another member may put a peak where this one has no SEDs.
                with suppress(InputError), calls.blaming(estimator, "give its best SED"):
                    if sed := estimator.best_sed(source, z):
                        seds[z] = sed
            if seds:
                return seds
    return {}


def write_plot(folder: Path, ids: Sequence[str], path: Path | None, overwrite: bool) -> Path:
    """Draw some sources' members, prior and consensus and, if a member fits them, their SEDs.

    Args:
        folder: An output.
        ids: The sources.
        path: The figure's file, or None for one that is named after them.
        overwrite: Whether to replace it.

    Returns:
        The figure's path.
    """
    from photzplug.report import single

    path = path or Path(re.sub(r"[^\w+-]+", "_", "_".join(["pz", *ids[:4]]))[:100] + ".png")
    single.check_figure(path, len(ids))
    with staged_file(path, overwrite) as temporary:
        explanation, estimators = _explain(folder.expanduser(), ids)
        seds = [_best_seds(explanation, row, own) for row, own in enumerate(estimators)]
        single.plot_sources(explanation, temporary, seds)
    return path

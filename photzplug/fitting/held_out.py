"""Scoring a model's consensuses and members on the training rows, each from its own fold."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

import numpy as np

from photzplug.fitting.state import Fit
from photzplug.metrics.validation import CONSENSUSES, Explanation, Role, Scores, Validation
from photzplug.model.block import Block
from photzplug.model.flags import Flag
from photzplug.model.model import Model
from photzplug.model.outliers import outlier_mass

MOST_SCORED = 100_000
_ROWS_PER_TASK = 4000


def validate(fit: Fit) -> tuple[Validation, np.ndarray]:
    """The scores, and the training row of each: they go by partition and fold."""
    model, data, folds, rows = fit.model, fit.data, fit.folds, fit.usable_rows
    if len(rows) > MOST_SCORED:
        rows = np.sort(fit.rng("scored").choice(rows, MOST_SCORED, replace=False))
    rows = rows[np.argsort(folds[rows], kind="stable")]
    tasks = np.array_split(rows, max(len(rows) // _ROWS_PER_TASK, min(len(rows), 2)))

    def score(task: np.ndarray) -> list[tuple[np.ndarray, list[Scores], dict[str, np.ndarray]]]:
        return [(task[places], *_score_block(model, block)) for places, block in fit.blocks(task)]

    done = fit.map(score, tasks, "Scoring")
    orders, methods, details = zip(*(part for parts in done for part in parts), strict=True)
    rows = np.concatenate(orders)
    columns = {key: np.concatenate([part[key] for part in details]) for key in details[0]}

    def explain(chosen: np.ndarray) -> Explanation:
        wanted = rows[chosen]
        parts = [
            (inside, model.explain(data.sources[wanted[inside]], wanted[inside], joined, at))
            for inside, joined, at in data.split(wanted)
        ]
        return Explanation.assemble(data.sources[wanted], parts)

    outside = model.coverage.locate(data.sample).novelty > 1
    validation = Validation(
        model.working_grid,
        data.sources[rows],
        [Scores.concatenate(parts) for parts in zip(*methods, strict=True)],
        magnitude=columns["magnitude"],
        flags=columns["flags"],
        trust=dict(zip((member.name for member in model.members), columns["trust"].T, strict=True)),
        sample=data.sample,
        sample_flags=outside * Flag.OUTSIDE_TRAINING + data.sample.excluded * Flag.EXCLUDED,
        explain=explain,
        notes=model.notes,
    )
    return validation, rows


def _score_block(model: Model, block: Block) -> tuple[list[Scores], dict[str, np.ndarray]]:
    panel, sources = block.panel, block.panel.sources
    members, uncalibrated, consensuses = [], [], []
    for member in panel.members:
        members.append(Scores.score(member.name, "member", member.kind, member.pdfs, sources))
        raw = member.pdfs
        if estimate := block.estimates[member.name]:
            raw = estimate.broadened(None, panel.prior)
            raw = replace(raw, present=raw.present & member.pdfs.present).normalise()
        uncalibrated.append(Scores.score(member.name, "uncalibrated", member.kind, raw, sources))

    block.completed()
    details = {"magnitude": panel.magnitude}
    for name, consensus in block.chain.consensuses.items():
        pdfs = consensus.combine(panel)
        role: Role = "consensus" if name in CONSENSUSES else "baseline"
        consensuses.append(Scores.score(name, role, None, pdfs, sources))
        if role == "consensus":
            scored = consensuses[-1].rows
            scored["outlier_mass"] = outlier_mass(pdfs, scored["z1_median"])
        if name == model.output:
            details["flags"] = block.flags(panel, pdfs, consensuses[0].rows, block.off_grid(panel))
            shares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(panel)))
            if consensus.fitted:
                trust = consensus.combiner.trust(panel.only(consensus.fitted))
                shares.update(zip(consensus.fitted, trust.T, strict=True))
            details["trust"] = np.column_stack([shares[member.name] for member in panel.members])
    return [*consensuses, *members, *uncalibrated], details

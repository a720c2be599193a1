"""The later stages of a fit: calibrating the members, then fitting each consensus."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from photzplug.config.method import PluginSpec
from photzplug.contracts import Combiner
from photzplug.data.panel import Panel
from photzplug.errors import PluginError
from photzplug.fitting import plugin_checks
from photzplug.fitting.state import Fit
from photzplug.metrics.validation import CONSENSUSES
from photzplug.model.chain import Consensus, MemberInfo
from photzplug.model.consensus_calibration import ConsensusCalibration
from photzplug.model.folds import UNSEEN
from photzplug.model.member_calibration import LN_FACTORS, MemberCalibration, tabulate_scores
from photzplug.plugin_host import calls

LEAST_HELD_OUT = 30  # rows on which a member must have a P(z) for its weight to be fitted


def calibrate_members(fit: Fit, rows: np.ndarray) -> None:
    """`rows` are in random order, so a calibration may use just the first of them."""
    sources, folds = fit.data.sources[rows], fit.folds[rows]
    shape = len(rows), 2, len(LN_FACTORS)
    # Where the consensus is calibrated too, members that start near the truth are spared the noise.
    spared = fit.model.members if fit.method.fitting.calibrate_consensus else []
    as_given = {member.name for member in spared if member.self_calibrated}
    gently = {member.name for member in spared if member.kind == "trained" and not member.external}
    names = [member.name for member in fit.model.members if member.name not in as_given]
    tables = {name: np.full(shape, np.nan, np.float32) for name in names}
    gaussian = dict.fromkeys(tables, False)

    def tabulate(fold: int) -> None:
        chosen = np.flatnonzero(folds == fold)
        for places, block in fit.blocks(rows[chosen]):
            for member in block.panel.members:
                if member.name in tables and (estimate := block.estimates[member.name]):
                    found = tabulate_scores(estimate, block.panel.prior, block.panel.sources.z_spec)
                    found[~member.pdfs.present] = np.nan
                    tables[member.name][chosen[places]] = found
                    gaussian[member.name] = estimate.is_gaussian

    fit.map(tabulate, range(len(fit.model.fold_chains)), "Calibrating")
    magnitude = fit.model.coverage.locate(sources).magnitude
    groups, n_groups = sources.groups, len(sources.populations)
    if not fit.method.fitting.by_population:
        groups, n_groups = np.zeros_like(groups), 1
    for fold, chain in fit.chains.items():
        kept = folds != fold
        for name, table in tables.items():
            found = MemberCalibration.fit(
                table[kept], magnitude[kept], groups[kept], n_groups, gaussian[name]
            )
            if found:
                chain.calibrations[name] = found.shrunk(kept.sum()) if name in gently else found


def fit_consensuses(fit: Fit, rows: np.ndarray) -> None:
    """One of all the members and, if there are both kinds, one of each; then the baselines."""
    panel, folds = _held_out_panel(fit, rows), fit.folds[rows]
    fitted = _fitted_members(fit, panel)
    everyone = [member.name for member in fit.model.members]
    by_kind: dict[str, list[str]] = {
        kind: [member.name for member in fit.model.members if member.kind == kind]
        for kind in ("template", "trained")
    }
    plans = {kind: (fit.method.combiner, names) for kind, names in by_kind.items() if names}
    if len(plans) == len(by_kind):
        plans = {"hybrid": (fit.method.combiner, everyone), **plans}  # the first is the output
    if len(fitted) > 1:
        for name, choice in fit.method.baselines.items():
            plans.setdefault(name, (choice, everyone))

    def fit_chain(fold: int) -> None:
        seen = panel if panel is None or fold == UNSEEN else panel[folds != fold]
        for name, (choice, names) in plans.items():
            calibrated = name in CONSENSUSES and fit.method.fitting.calibrate_consensus
            consensus = _fit_consensus(fit, choice, names, fitted, seen, calibrated)
            fit.chains[fold].consensuses[name] = consensus

    fit.map(fit_chain, list(fit.chains), "Combining")
    combiner = fit.model.final_chain.consensuses[fit.model.output].combiner
    for note in combiner.notes_:
        fit.note(note)


def _held_out_panel(fit: Fit, rows: np.ndarray) -> Panel | None:
    parts = [(places, block.completed()) for places, block in fit.blocks(rows)]
    return Panel.assemble(fit.data.sources[rows], parts) if parts else None


def _anchored(members: Sequence[MemberInfo]) -> list[str]:
    """A self-calibrated member needs no spectra to be weighed, nor do template fits beside it."""
    held_out = [member for member in members if not member.may_have_seen_any]
    if not any(member.self_calibrated for member in held_out):
        return []
    return [m.name for m in held_out if m.self_calibrated or m.kind == "template"]


def _fitted_members(fit: Fit, panel: Panel | None) -> list[str]:
    """Those with enough held-out rows to be judged."""
    anchors = " and ".join(member.name for member in fit.model.members if member.self_calibrated)
    if panel is None:
        fit.note(
            f"With no spectroscopic rows, the consensus rests on {anchors}, and is not scored."
            if anchors
            else "The consensus is uncalibrated: there are no spectroscopic rows to fit on."
        )
        return []
    fitted = []
    for member, count in zip(fit.model.members, panel.present.sum(axis=0), strict=True):
        estimator = fit.model.final_chain.estimators.get(member.name)
        if count >= LEAST_HELD_OUT:
            fitted.append(member.name)
        elif member.may_have_seen_any:
            fit.note(
                f"{member.name} comes from a trained code that may have seen these spectra, so it "
                "gets no fitted weight. It joins uncalibrated, and the scores leave it out. "
                "Set its trained_on or out_of_fold."
            )
        elif estimator and not (count or member.population or estimator.pretrained):
            raise PluginError(
                f"the plugin {estimator.name!r} gave NaN, or no P(z), for every source"
            )
        elif not member.self_calibrated:
            fit.note(f"{member.name} has only {count} held-out rows, so it joins uncalibrated.")
    return fitted


def _fit_consensus(
    fit: Fit,
    choice: PluginSpec[Combiner],
    names: list[str],
    fitted: list[str],
    panel: Panel | None,
    calibrated: bool,
) -> Consensus:
    members = [member for member in fit.model.members if member.name in names]
    trusted = {*fitted, *_anchored(members)}
    own = [name for name in names if name in trusted]
    rest = [name for name in names if name not in trusted]
    consensus = Consensus(own, rest, choice.create(), fit.method.cautious_combiner.create())
    if own and panel:
        panel = panel.only(own)
        with plugin_checks.learning(consensus.combiner):
            consensus.combiner.fit(panel)
        if calibrated:
            pdfs = calls.combine(consensus.combiner, panel)
            consensus.recalibration = ConsensusCalibration.fit(panel, pdfs)
    return consensus

"""What a fit knows of each member before it starts: its kind, and which spectra it has seen."""

from __future__ import annotations

import filecmp
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from photzplug.config.field import Config
from photzplug.contracts import PzReader
from photzplug.data.ids import NO_MATCH, IdIndex
from photzplug.data.sources import Sources
from photzplug.errors import InputError
from photzplug.inputs.external import External
from photzplug.inputs.seen_spectra import SeenSpectra
from photzplug.model.chain import MemberInfo


def describe_members(
    config: Config, readers: Mapping[str, PzReader], training: Sources, originals: np.ndarray
) -> list[MemberInfo]:
    def with_origin(member: MemberInfo, origin: SeenSpectra, saw_none: bool) -> MemberInfo:
        if (seen := origin.seen_ids(config.spec.id)) is None:
            return replace(member, may_have_seen_any=not (saw_none or origin.out_of_fold))
        known = IdIndex(np.unique(seen), member.name).rows_of(training.ids) != NO_MATCH
        if len(seen) and len(training) and not known.any():
            # Ids of the wrong kind would otherwise pass every row as unseen.
            raise InputError(
                f"{member.name}: trained_on lists no source that has a spectrum here: it has ids "
                f"such as {seen[0]}, and the catalogue such as {training.ids[0]}. List the "
                "catalogue's ids or, if it learned from other sources, set out_of_fold = true"
            )
        return replace(member, seen_ids=training.ids[np.isin(originals, originals[known])])

    _require_distinct(config.external, readers)
    members = []
    for name, estimator in config.method.estimators.items():
        plugin = estimator.choice.plugin
        member = MemberInfo(
            name, plugin.kind, False, estimator.population, self_calibrated=plugin.self_calibrated
        )
        members.append(with_origin(member, estimator.origin, not plugin.pretrained))
    for name, entry in config.external.items():
        kind = entry.kind or (readers[name].kind if entry.origin.trained_on is None else "trained")
        saw_none = kind == "template" or readers[name].out_of_fold
        members.append(with_origin(MemberInfo(name, kind, True), entry.origin, saw_none))
    return members


def _require_distinct(entries: Mapping[str, External], readers: Mapping[str, PzReader]) -> None:
    """One run that is given twice would have two votes."""
    for one, other in combinations(readers, 2):
        files, theirs = readers[one].files, readers[other].files
        alike = entries[one].settings == entries[other].settings and len(files) == len(theirs) > 0
        if alike and all(map(partial(filecmp.cmp, shallow=False), files, theirs)):
            raise InputError(
                f"{entries[one].label} and {entries[other].label} are the same P(z): give it once"
            )

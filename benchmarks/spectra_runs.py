"""Fitting the default recipe on some of a field's spectra, and scoring it on the others."""

from __future__ import annotations

import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from accuracy_fields import FAINT, Field, Scores

ROOT = Path(__file__).resolve().parents[1]
# The members beside the mixture.
SED, BOTH, FILES, NEITHER = "sed", "sed+files", "files", "neither"
ALL, BRIGHT, NEARBY = "all", "bright", "nearby"
LAST_NEARBY = 5.0
LARGE = ("quasars", "dc2")

Run = dict[str, Scores]  # by method, with "output" for the consensus


@dataclass(frozen=True)
class Runs:
    """Each run is kept in `folder`, as are the populations that never saw a field."""

    folder: Path

    def get(self, name: str, members: str, spectra: int | str, seed: int) -> Run:
        path = self.folder / f"{name}_{members}_{spectra}_{seed}.npz"
        if not path.exists():
            run = _measure(self.field(name, members), spectra, seed)
            np.savez(path, **{f"{m}/{key}": run[m][key] for m in run for key in run[m]})
        run = {}
        for label, values in np.load(path).items():
            method, key = label.split("/")
            run.setdefault(method, {})[key] = values
        return run

    def field(self, name: str, members: str = NEITHER) -> Field:
        return _field(name, members, self.folder)


@cache
def _field(name: str, members: str, folder: Path) -> Field:
    field = Field.load(name)
    files = field.settings["external"] if members in (BOTH, FILES) else {}
    if members in (SED, BOTH):
        if not (population := folder / f"no_{name}.npz").exists():
            command = "-m", "tools.refine", "--without", name, "-o", str(population)
            subprocess.run([sys.executable, *command], cwd=ROOT, check=True)
        field = Field.with_filters(name, population)
    return field.with_settings(external=files)


def _measure(field: Field, spectra: int | str, seed: int) -> Run:
    """With all of a small field's spectra, each is scored by the fold that did not see it."""
    known, magnitude = field.known, field.sources.magnitude()
    test = next(field.splits(0)) if field.name in LARGE else None
    offered = known if test is None else known & ~test
    if spectra == ALL:
        seen = offered
    elif spectra == BRIGHT:
        last = FAINT if field.name == "stripe82" else np.nanmedian(magnitude[known])
        seen = offered & (magnitude < last)
    elif spectra == NEARBY:
        seen = offered & (field.sources.z_spec < LAST_NEARBY)
    else:
        order = np.random.default_rng(seed).permutation(np.flatnonzero(offered))
        seen = np.isin(np.arange(len(known)), order[: int(spectra)])
    if test is None:
        test = known if spectra in (ALL, NEARBY) else known & ~seen
    return field.score(field.fit(~seen, seed), test)

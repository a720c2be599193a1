"""Outputs of the default recipe on the real fields, made once and then read back."""

from __future__ import annotations

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from accuracy_fields import FIELDS, Field

import photzplug


@dataclass(frozen=True)
class Outputs:
    """They are kept in `folder`. `populations` holds no_FIELD.npz from `tools.refine --without`."""

    folder: Path
    populations: Path | None

    @classmethod
    def from_arguments(cls, description: str, names: list[str]) -> tuple[Outputs, list[str]]:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("samples", nargs="*", default=names)
        parser.add_argument("--keep", type=Path, help="Keep the outputs here, and reuse them.")
        parser.add_argument("--populations", type=Path, help="Add the SED model, with these.")
        options = parser.parse_args()
        return cls(options.keep or Path(tempfile.mkdtemp()), options.populations), options.samples

    def of(self, label: str, field: Field, hidden: np.ndarray) -> photzplug.Result:
        """The result for a field whose `hidden` rows lost their redshifts."""
        out = self.folder / (f"{label}_sed" if self.populations else label)
        if not out.exists():
            table = field.table.copy()
            table["z_spec"][hidden] = -99
            settings: Any = field.settings
            changes: dict[str, Any] = {"catalog": table}
            if self.populations:
                settings = FIELDS / field.name / "filters.toml"
                population = str(self.populations / f"no_{field.name}.npz")
                changes["estimators"] = {"sed": {"plugin": "sed", "population_file": population}}
            config = photzplug.load_config(settings, **changes)
            photzplug.Job(out, workers=1, output={"report": False}).run(config)
        return photzplug.read_result(out)


def load(name: str, most_rows: int = 22_000) -> Field:
    """A field, or a random part of a large one."""
    field = Field.load(name)
    if len(field.table) <= most_rows:
        return field
    rows = np.random.default_rng(0).choice(len(field.table), 10_000, replace=False)
    return Field(name, field.settings, field.table[rows])

"""The fields that accuracy is measured on, and fitting a method with some redshifts hidden."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import dc2
import numpy as np
from astropy.table import Table
from flexzboost import FlexZBoost

import photzplug
from photzplug import Sources
from photzplug.inputs.joined_catalog import Partition, ReadSettings
from photzplug.metrics import figures as metrics
from photzplug.metrics import validation
from photzplug.plugin_host import calls

FIELDS = Path(__file__).resolve().parents[2] / "shared" / "fields"
N_FOLDS = 5
FAINT = 19.0
Scores = dict[str, np.ndarray]


@dataclass(frozen=True)
class Field:
    """`table` holds every known redshift. A method sees only those that are not hidden."""

    name: str
    settings: dict[str, Any]
    table: Table

    @classmethod
    def load(cls, name: str) -> Field:
        if name == "dc2":
            return cls._dc2()
        settings = tomllib.loads((FIELDS / name / "field.toml").read_text())
        files = settings.get("external", {})
        settings["external"] = {key: FIELDS / name / path for key, path in files.items()}
        return cls(name, settings, Table.read(FIELDS / name / settings.pop("catalog")))

    @classmethod
    def with_filters(cls, name: str, population_file: Path) -> Field:
        """The field with its filter curves, that population for `sed`, and no P(z) files."""
        folder = FIELDS / name
        settings = tomllib.loads((folder / "filters.toml").read_text())
        for band in settings["bands"].values():
            if isinstance(curve := band.get("filter"), dict):
                curve["file"] = folder / curve["file"]
            elif curve and (folder / curve).exists():
                band["filter"] = str(folder / curve)
        settings["estimators"] = {"sed": {"plugin": "sed", "population_file": population_file}}
        table = Table.read(folder / settings.pop("catalog"))
        return cls(name, settings | {"external": {}}, table)

    @classmethod
    def _dc2(cls) -> Field:
        training, validation = dc2.load("training"), dc2.load("validation")
        _, magnitudes, errors, z = map(np.concatenate, zip(training, validation, strict=True))
        table = Table({"id": np.arange(len(z)), "z_spec": z})
        for band, magnitude, error in zip(dc2.BANDS, magnitudes.T, errors.T, strict=True):
            table[band], table[f"{band}_err"] = magnitude, error
        table["validation"] = table["id"] >= len(training.z)
        bands = {band: {"mag": band, "err": f"{band}_err"} for band in dc2.BANDS}
        return cls("dc2", {"id": "id", "z_spec": "z_spec", "bands": bands, "external": {}}, table)

    @cached_property
    def sources(self) -> Sources:
        config = photzplug.load_config(self.settings)
        selectors = {name: choice.create() for name, choice in config.populations.items()}
        columns = [name for selector in selectors.values() for name in selector.required_columns()]
        opened = Partition("", self.table).open(ReadSettings(config.spec, columns))
        return calls.with_populations(selectors, opened.read(0, len(opened))[0])

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.sources.z_spec)

    def with_settings(self, **changes: Any) -> Field:
        return replace(self, settings=self.settings | changes)

    def splits(self, seed: int, faint: bool = False) -> Iterator[np.ndarray]:
        """Masks of the rows to hide and then score."""
        rows = np.flatnonzero(self.known)
        if faint:
            yield self.known & ~(self.sources.magnitude() < FAINT)
        elif self.name == "dc2":
            yield self.known & np.asarray(self.table["validation"])
        elif len(rows) > 20_000:
            hidden = np.random.default_rng(0).choice(rows, 6000, replace=False)
            yield np.isin(np.arange(len(self.table)), hidden)
        else:
            for hidden in np.array_split(np.random.default_rng(seed).permutation(rows), N_FOLDS):
                yield np.isin(np.arange(len(self.table)), hidden)

    def fit(self, hidden: np.ndarray, seed: int, **changes: Any) -> photzplug.Model:
        table = self.table.copy()
        table["z_spec"][hidden] = -99
        return photzplug.fit(self.settings | changes, catalog=table, seed=seed, workers=1)

    def score(
        self, model: photzplug.Model, hidden: np.ndarray, changes: Mapping[str, Any] | None = None
    ) -> dict[str, Scores]:
        """Row scores of each consensus and member on the hidden rows, with `changes` to columns."""
        table, rows = self.table.copy(), np.flatnonzero(hidden)
        for column, values in (changes or {}).items():
            table[column] = values
        entries = model.application(table, self.settings["external"]).external
        opened = Partition("", table, {name: [e] for name, e in entries.items()}).open(
            model.reading()
        )
        sources = calls.with_populations(model.selectors, opened.read_rows(rows))
        known = model.folds.known.rows_of(sources, True)
        parts: dict[str, list[Scores]] = {}
        for block in model.blocks(sources, known, opened.joined, rows):
            panel, z = block.panel, block.panel.sources.z_spec
            found = {f"member {m.name}": _score(m.pdfs, z) for m in panel.members}
            block.completed()
            for name, consensus in block.chain.consensuses.items():
                found["output" if name == model.output else name] = _score(
                    consensus.combine(panel), z
                )
            for name, scores in found.items():
                parts.setdefault(name, []).append(scores | {"row": rows[block.places]})
        return {name: concatenate(scores) for name, scores in parts.items()}

    def flexzboost(self, hidden: np.ndarray) -> Scores:
        sources, seen = self.sources, self.known & ~hidden
        reference = sources.bands.index(sources.reference_band)
        z_max = float(np.ceil(10 * sources.z_spec[self.known].max()) / 10)
        peer = FlexZBoost(reference, z_max).fit(sources.magnitudes[seen], sources.z_spec[seen])
        pdfs = peer.predict(sources.magnitudes[hidden])
        return _score(pdfs, sources.z_spec[hidden]) | {"row": np.flatnonzero(hidden)}


def concatenate(parts: list[Scores]) -> Scores:
    """The parts as one, in order of row."""
    whole = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
    order = np.argsort(whole["row"], kind="stable")
    return {key: values[order] for key, values in whole.items()}


def _score(pdfs: photzplug.PDFs, z: np.ndarray) -> Scores:
    sources = replace(Sources.from_ids(np.arange(len(z))), z_spec=z)
    rows = validation.Scores.score("", "member", None, pdfs, sources).rows
    return {
        "error": metrics.scaled_errors(rows["z1_median"], z),
        "log_score": metrics.log_scores(rows["density"]),
        "above_2": pdfs.probability(2.0, np.inf),
        **{key: rows[key] for key in ("crps", "level", "pit")},
    }

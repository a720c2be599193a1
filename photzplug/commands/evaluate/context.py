"""What is known of the scored sources besides P(z): populations, photometry and flags."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from photzplug.catalog import Catalog, open_table
from photzplug.catalog.sky import require_same_places
from photzplug.catalog.tables import read_column
from photzplug.catalog.units import microjansky
from photzplug.commands.evaluate.files import Candidate
from photzplug.commands.evaluate.truth import Truth
from photzplug.commands.read_back import reopen
from photzplug.config.field import Config
from photzplug.config.sections import Radio
from photzplug.contracts import Selector
from photzplug.data.ids import NO_MATCH, IdIndex
from photzplug.data.sources import GALAXY, Sources
from photzplug.errors import InputError, PhotzplugError
from photzplug.fitting import plugin_checks
from photzplug.inputs.joined_catalog import ReadSettings
from photzplug.plugin_host import calls, options
from photzplug.storage.names import PROVENANCE, find_summary
from photzplug.storage.staging import read_json

SAMPLE_ROWS = 20_000


@dataclass(frozen=True)
class Field:
    """An open catalogue, and the selectors of its populations."""

    catalog: Catalog
    reading: ReadSettings
    selectors: Mapping[str, Selector]
    radio: Radio | None
    cosmology: str | Mapping[str, Any] | None

    @classmethod
    def configured(cls, config: Config) -> Field:
        """The catalogue and the populations that `config` names."""
        selectors = plugin_checks.prepare_selectors(config.populations)
        columns = [name for selector in selectors.values() for name in selector.required_columns()]
        columns += [config.radio.flux] if config.radio else []
        columns += [name for entry in config.compare.values() for name in entry.columns]
        reading = ReadSettings(config.spec, list(dict.fromkeys(columns)))
        catalog = reading.open(config.catalog)
        radio = config.radio and config.radio.as_stated(catalog.unit_of(config.radio.flux))
        return cls(catalog, reading, selectors, radio, config.derived.cosmology)

    @classmethod
    def behind(cls, output: Candidate, notes: list[str]) -> Field | None:
        """Reopen the catalogue that an output was made from.

        Args:
            output: One of photzplug's own.
            notes: Gains a sentence if the catalogue cannot be used.

        Returns:
            The field, or None unless it is still there with the same rows.
        """
        assert output.folder is not None
        made = read_json(output.folder / PROVENANCE)
        if not made.get("catalog"):
            return None
        try:
            model, reading = reopen(output.folder, made)
            radio = _radio_in(made["catalog"], model.settings["radio"])
            if radio and radio.flux not in reading.columns:
                reading = replace(reading, columns=[*reading.columns, radio.flux])
            catalog = reading.open(made["catalog"])
            ids = np.arange(len(output.joined.reader)) if output.ids is None else output.ids
            if not np.array_equal(catalog.ids(), ids):
                raise InputError(f"the rows of {catalog.name} have changed")
        except PhotzplugError as error:
            notes.append(f"The photometry behind {output.name} was not used: {error}")
            return None
        cosmology = model.settings.get("derived", {}).get("cosmology")
        return cls(catalog, reading, model.selectors, radio, cosmology)

    def rows_of(self, truth: Truth) -> np.ndarray:
        """The catalogue's row for each row of the `truth`, or `NO_MATCH`."""
        catalog, n_rows = self.catalog, len(truth.z)
        if truth.ids is not None and catalog.has_ids:
            rows, by = IdIndex(catalog.ids(), catalog.name).rows_of(truth.ids), "id"
        elif catalog.n_rows == n_rows:
            rows, by = np.arange(n_rows), "row order"
        else:
            raise InputError(
                f"{catalog.name} has {catalog.n_rows:,} rows and the truth {n_rows:,}, "
                "so both need ids. Set the field's `id`, and give --id-column"
            )
        require_same_places(truth.sky, catalog.sky, rows, by)
        return rows

    def read(self, rows: np.ndarray) -> Sources:
        """The sources in these `rows`, in any order, with their populations."""
        wanted, places = np.unique(rows, return_inverse=True)
        assert wanted[0] != NO_MATCH
        sources = self.reading.fill(self.catalog.read_rows(wanted))
        return calls.with_populations(self.selectors, sources)[places]

    def sample(self) -> Sources:
        """Up to `SAMPLE_ROWS` sources, drawn at random from the whole catalogue."""
        return self.read(_draw(self.catalog.n_rows))


@dataclass(frozen=True)
class Summary:
    """The flags and populations in an output's photoz table."""

    flags: np.ndarray
    populations: dict[str, np.ndarray]

    @classmethod
    def read(cls, output: Candidate) -> Summary | None:
        """Those of `output`, or None if its tables are missing or do not match its P(z)."""
        paths = [find_summary(path.parent) for path in output.joined.reader.files]
        if not all(path.exists() for path in paths):
            return None
        tables = [open_table(path) for path in paths]
        names = list(tables[0].columns)
        n_rows = sum(table.n_rows for table in tables)
        if n_rows != len(output.joined.reader) or "flags" not in names:
            return None
        # The populations follow the flags, and end with the galaxies. A converted file has none.
        last = names.index(GALAXY if GALAXY in names else "flags")
        columns = {
            name: np.concatenate([read_column(table, name) for table in tables])
            for name in names[names.index("flags") : last + 1]
        }
        flags = np.asarray(columns.pop("flags"))
        return cls(flags, {name: np.asarray(mask, bool) for name, mask in columns.items()})

    def sample_flags(self) -> np.ndarray:
        """The flags of the rows that `Field.sample` draws."""
        return self.flags[_draw(len(self.flags))]


def _radio_in(catalog: str, settings: Mapping[str, Any] | None) -> Radio | None:
    """A model's radio column, if this catalogue has it. Its unit may differ from training's."""
    if not settings:
        return None
    radio, table = options.parse(Radio, settings, "radio"), open_table(catalog)
    if radio.flux not in table.columns:
        return None
    stated = table.units.get(radio.flux, "")
    return replace(radio, unit=stated) if microjansky(stated) else radio


def _draw(n_rows: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, SAMPLE_ROWS), replace=False))

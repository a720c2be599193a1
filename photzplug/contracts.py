"""What each kind of plugin must provide.

A plugin is a dataclass with a `name`. Its fields are its options, which are checked against their
types when they come from a configuration. What it learns goes in attributes that end in `_`.
Those are saved with the model, so they hold arrays, numbers, text, or lists and dicts of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from photzplug.data.forms import Densities
from photzplug.data.grid import Grid
from photzplug.data.panel import MemberKind, Panel
from photzplug.data.pdfs import PDFs
from photzplug.data.sources import Sources
from photzplug.errors import ModelError


class Plugin:
    """The base of every plugin. The first line of its docstring is shown to users.

    Attributes:
        name: What a configuration calls it.
        state_version: Raise it when what the plugin saves changes, and give `upgrade_state`.
    """

    name: ClassVar[str]
    state_version: ClassVar[int] = 1

    @classmethod
    def upgrade_state(cls, version: int, options: dict[str, Any], learned: dict[str, Any]) -> None:
        """Bring a saved plugin up by one version, in place. It is called once for each step.

        Args:
            version: The `state_version` that the dicts now have.
            options: The plugin's fields, as JSON.
            learned: Its attributes that end in `_`.
        """
        raise ModelError(f"the plugin {cls.name!r} cannot read its own state of version {version}")

    def required_columns(self) -> Sequence[str]:
        """The catalogue columns, beyond the photometry, that must be in `Sources.columns`."""
        return ()


@dataclass(frozen=True)
class Training:
    """What an estimator or a prior learns from.

    `weights` has a mean of 1. `validation` marks about a ninth of the rows, for a method that
    needs to stop early; others may fit on every row. `unlabelled` is a sample of the population's
    rows that have no spectrum, and may be empty.
    """

    sources: Sources
    weights: np.ndarray
    validation: np.ndarray
    unlabelled: Sources
    rng: np.random.Generator

    @property
    def z(self) -> np.ndarray:
        return self.sources.z_spec


class Estimator(Plugin, ABC):
    """Learns P(z) from sources with spectra.

    One that is `pretrained` learns nothing here: it is fitted once, on no rows, and is treated like
    a file from a trained code. `bands_` and `notes_`, if it sets them, are shown to the user.
    """

    pretrained: ClassVar[bool] = False

    @classmethod
    def describe_file(cls, path: Path) -> list[tuple[str, str]]:
        """Labelled lines for `photzplug inspect`, if this is a model file that it can load."""
        return []

    @abstractmethod
    def fit(self, training: Training) -> None:
        """Learn, or raise `TooFewRowsError` to leave the population to the other members."""

    @abstractmethod
    def predict(self, sources: Sources) -> Densities:
        """One row per source. It must not change the estimator: threads share it."""


class Prior(Plugin, ABC):
    """The redshift distribution expected of a source before its colours are known."""

    def fit(self, training: Training) -> None:
        """Learn from one population, which may have no rows."""

    @abstractmethod
    def evaluate(self, sources: Sources, grid: Grid) -> np.ndarray:
        """Densities on any scale: shape (rows, nodes), or (nodes,) if all rows share one."""


class Weighting(Plugin, ABC):
    """Says how much each training row counts."""

    @abstractmethod
    def weigh(self, training: Sources, photometric: Sources) -> np.ndarray:
        """A weight, on any scale, per training row. `photometric` samples the whole population."""


class Selector(Plugin, ABC):
    """Picks out a population."""

    def prepare(self) -> None:
        """Read whatever must be saved with the model, such as a list to match against."""

    @abstractmethod
    def select(self, sources: Sources) -> np.ndarray:
        """True for each source in the population."""


class Combiner(Plugin, ABC):
    """Merges the members into one P(z)."""

    def fit(self, panel: Panel) -> None:
        """Learn from out-of-fold P(z) and `panel.sources.z_spec`. The panel may have no rows."""

    @abstractmethod
    def combine(self, panel: Panel) -> PDFs:
        """Densities on `panel.grid`, present wherever any member is."""

    def trust(self, panel: Panel) -> np.ndarray:
        """Each member's share in each consensus, of shape (rows, members), for the report."""
        return panel.present / np.maximum(panel.present.sum(axis=1, keepdims=True), 1)


class PzReader(ABC):
    """An open P(z) file. It holds no file handle, so threads and processes can share it.

    `ids` are int64 or text, or None if the file has none or only numbers its rows. `kind` is
    "trained" if the code that wrote the file may have learned from spectra. `files` are all that it
    reads, companions too. `description` tells the user, in a few words, what the file was taken to
    be. `out_of_fold` is set if the file records that no row's P(z) saw that row's spectrum.
    """

    ids: np.ndarray | None
    n_rows: int
    kind: MemberKind
    files: Sequence[Path]
    description: str
    out_of_fold: bool = False
    first_row: int = 0  # of a partition with no ids, in the whole that it is part of

    @abstractmethod
    def read(self, rows: np.ndarray) -> Densities:
        """The given rows: one or more, increasing, with no repeats. Failed fits are absent."""

    def __len__(self) -> int:
        return self.n_rows


class PzFormat(Plugin, ABC):
    """Recognises and opens another code's P(z) files."""

    @classmethod
    @abstractmethod
    def identify(cls, path: Path) -> bool:
        """Whether the content is of this format, even if damaged. Quick, and never raises."""

    @abstractmethod
    def open(self, path: Path) -> PzReader:
        """Check the file and its companions, and raise `InputError` for any fault."""


class TableReader(ABC):
    """An open table. `units` has an entry for each column whose unit the file states."""

    columns: Sequence[str]
    units: Mapping[str, str]
    n_rows: int

    @abstractmethod
    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        """Rows `start` to `stop` in native byte order, as masked arrays where cells are empty."""


class CatalogFormat(Plugin, ABC):
    """Recognises and opens tables."""

    @classmethod
    @abstractmethod
    def identify(cls, path: Path) -> bool:
        """Whether the content is of this format, even if damaged. Quick, and never raises."""

    @abstractmethod
    def open(self, path: Path) -> TableReader:
        """Check the file, and raise `InputError` for any fault."""


class Recipe(Plugin, ABC):
    """A named set of defaults."""

    @abstractmethod
    def defaults(self, populations: Sequence[str]) -> dict[str, Any]:
        """Configuration tables, as TOML would give them, for a field with these populations."""

"""What each kind of plugin must provide.

A plugin is a dataclass with a `name`. Its fields are its options, which are checked against their
types when they come from a configuration. What it learns goes in attributes that end in `_`.
Those are saved with the model, so they hold arrays, numbers, text, or lists and dicts of them.
"""

from __future__ import annotations

import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from photzplug.data.filter_curve import FilterCurve
from photzplug.data.forms import Densities
from photzplug.data.grid import Grid
from photzplug.data.ids import Ids
from photzplug.data.packed_text import PackedText, Unpacking
from photzplug.data.panel import MemberKind, Panel
from photzplug.data.pdfs import PDFs
from photzplug.data.sed_fit import BestSed, PhotometryFit
from photzplug.data.sources import Sources
from photzplug.errors import ModelError

CLASSES = ("star", "galaxy", "quasar")  # the order of every array of classes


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
class Survey:
    """What a plugin may know of a field before any redshift is shown to it.

    Attributes:
        sources: A random sample of up to 100,000 rows, with `z_spec` hidden. Their `filters` are
            the bands' curves.
        grid: The output's redshifts. It grows to hold an estimator's own, unless `z_max` is set.
        rng: The only source of random numbers that keeps a fit repeatable.
    """

    sources: Sources
    grid: Grid
    rng: np.random.Generator


@dataclass(frozen=True)
class Training:
    """What an estimator or a prior learns from.

    Attributes:
        sources: The rows with a spectrum, less those of the fold that is held out.
        weights: One for each, with a mean of 1.
        validation: Marks about a ninth of them, for a method that needs to stop early. Others may
            fit on every row.
        unlabelled: A sample of the population's rows that have no spectrum. It may be empty.
        rng: The only source of random numbers that keeps a fit repeatable.
        grid: As in `Survey`.
    """

    sources: Sources
    weights: np.ndarray
    validation: np.ndarray
    unlabelled: Sources
    rng: np.random.Generator
    grid: Grid = Grid.uniform()  # noqa: RUF009 (a grid never changes)

    @property
    def z(self) -> np.ndarray:
        """The spectroscopic redshifts."""
        return self.sources.z_spec


@dataclass(frozen=True)
class OutputColumn:
    """A column that a plugin adds to photoz.fits.

    Attributes:
        name: An estimator's column gets its member's name and `_` before this.
        unit: As astropy writes it, such as "mag" or "W / Hz".
        description: A few words for the file's header.
        dtype: A NumPy type of numbers. A source with no value gets NaN, -1, or else 0.
        ucd: Its IVOA Unified Content Descriptor, such as "phys.mass".
    """

    name: str
    unit: str = ""
    description: str = ""
    dtype: str = "float32"
    ucd: str = ""

    def with_68(self) -> list[OutputColumn]:
        """This column, then `NAME_l68` and `NAME_u68` for its 16th and 84th percentiles."""
        ends = {"l68": "16th", "u68": "84th"}
        ucd = self.ucd and f"{self.ucd};stat.percentile"
        return [self] + [
            replace(
                self,
                name=f"{self.name}_{end}",
                description=f"{nth} percentile of {self.name}",
                ucd=ucd,
            )
            for end, nth in ends.items()
        ]


@dataclass(frozen=True)
class Prediction:
    """P(z) with further results.

    Attributes:
        pz: The P(z), in any form.
        columns: One value per source for each of the estimator's `output_columns`, by name.
    """

    pz: Densities
    columns: Mapping[str, ArrayLike]


class Estimator(Plugin, ABC):
    """Gives each source a P(z): from spectra, from a physical model, or from both.

    A fit calls `prepare` once, then `fit` on a copy for each fold and on one more for all rows.

    Attributes:
        kind: "trained" if its evidence is the spectra, so that it is doubted far from them;
            "template" if it holds anywhere.
        needs_spectra: If false, `fit` is called even with no rows, and a field needs no `z_spec`.
        pretrained: If true it learns nothing here: it is fitted once, on no rows, and is treated
            like a file from a trained code.
        self_calibrated: If true, its P(z) is a posterior that can be taken at its word, even with
            no spectra. It then anchors the pool, and others gain weight only from spectra.
        bands_: The bands that it uses, which are shown to the user.
        notes_: Sentences for the user on what it decided.
    """

    kind: ClassVar[MemberKind] = "trained"
    needs_spectra: ClassVar[bool] = True
    pretrained: ClassVar[bool] = False
    self_calibrated: ClassVar[bool] = False

    bands_: Sequence[str] = ()
    notes_: Sequence[str] = ()

    @classmethod
    def describe_file(cls, path: Path) -> list[tuple[str, str]]:
        """Labelled lines for `photzplug inspect`, if `path` is a model file that it can load."""
        return []

    def output_columns(self) -> Sequence[OutputColumn]:
        """The columns that `predict` gives in a `Prediction`."""
        return ()

    def prepare(self, survey: Survey) -> None:
        """Build what needs no spectra, such as a table of template fluxes.

        Its arrays are shared by all folds, cannot be changed afterwards, and are saved once.

        Args:
            survey: The field, with its redshifts hidden.
        """

    def fit(self, training: Training) -> None:
        """Learn from spectra.

        Args:
            training: One fold's rows.

        Raises:
            TooFewRowsError: To leave the population to the other members.
        """

    @abstractmethod
    def predict(self, sources: Sources) -> Densities | Prediction:
        """Estimate. It must not change the estimator: threads share it.

        Args:
            sources: Any number of rows.

        Returns:
            One row of P(z) per source, with its `output_columns` if it has any.
        """

    def best_sed(self, source: Sources, z: float) -> BestSed | None:
        """If it fits SEDs: the likeliest of one `source` at the redshift `z`, for `plot`."""
        return None

    def photometry_fit(self) -> PhotometryFit | None:
        """If it fits SEDs: the bands' offsets and the residuals, for the report."""
        return None


@dataclass(frozen=True)
class Outcome:
    """A block of sources, once their consensus is known.

    Attributes:
        sources: Their photometry, columns and `z_spec`.
        pdfs: The consensus.
        columns: Their columns of photoz.fits so far: the peaks, `flags`, `z_best`, the estimators'
            and those of earlier derivers.
        panel: The calibrated members and the prior.
        estimators: By name, as fitted on all the spectra. Every fold gets these, so that derived
            values are on one scale.
    """

    sources: Sources
    pdfs: PDFs
    columns: Mapping[str, np.ndarray]
    panel: Panel
    estimators: Mapping[str, Estimator]

    def redshifts(self, *columns: str) -> np.ndarray:
        """Columns of redshifts side by side, with `z_spec` in each where there is one.

        Args:
            *columns: Their names, such as "z_best" and "z_l68".

        Returns:
            Of shape (rows, columns). NaN for a spectroscopic star, and where not above 0.
        """
        z, sources = np.column_stack([self.columns[name] for name in columns]), self.sources
        z = np.where(np.isnan(sources.z_spec)[:, None], z, sources.z_spec[:, None])
        return np.where((z > 0) & np.isnan(sources.z_star)[:, None], z, np.nan)


@dataclass(frozen=True)
class Wanted:
    """What a field's configuration says of derived columns.

    Attributes:
        estimators: The name of each estimator's plugin, by member.
        rest_frame: The filters of `[derived]` by name, as `toolkit.resolve_filter` takes them.
        cosmology: That of `[derived]`, as `toolkit.distance_table` takes it.
        radio: The `[radio]` table, or None.
    """

    estimators: Mapping[str, str]
    rest_frame: Mapping[str, Any]
    cosmology: str | Mapping[str, Any] | None
    radio: Mapping[str, Any] | None


class Deriver(Plugin, ABC):
    """Runs after the consensus, and adds columns such as luminosities to photoz.fits."""

    @classmethod
    def propose(cls, wanted: Wanted) -> Mapping[str, Any] | None:
        """Its options, if it should run with no entry in `[derivers]`; else None.

        Args:
            wanted: What the configuration says.
        """
        return None

    @abstractmethod
    def output_columns(self) -> Sequence[OutputColumn]:
        """The columns that `derive` gives."""

    def prepare(self, survey: Survey) -> None:
        """Build whatever must be saved with the model, from the `survey`."""

    @abstractmethod
    def derive(self, outcome: Outcome) -> Mapping[str, ArrayLike]:
        """Compute the columns. It must not change the deriver: threads share it.

        Args:
            outcome: Any number of rows, some of which may have no P(z).

        Returns:
            One value per source for each of `output_columns`, by name.
        """


@dataclass(frozen=True)
class ClassTraining:
    """What a classifier learns from. Arrays of classes are (rows, 3): star, galaxy and quasar.

    Attributes:
        sources: A sample of the catalogue that favours labelled rows. One fold's labels and
            redshifts are hidden.
        estimated: The probabilities from the estimators that have the columns `p_star`, `p_galaxy`
            and `p_quasar`; None if none has.
        possible: The classes that each row's label allows. All are true if it has none.
        weights: How many of the catalogue's rows each stands for.
        rng: The only source of random numbers that keeps a fit repeatable.
    """

    sources: Sources
    estimated: np.ndarray | None
    possible: np.ndarray
    weights: np.ndarray
    rng: np.random.Generator


class Classifier(Plugin, ABC):
    """Says whether each source is a star, a galaxy or a quasar.

    Attributes:
        notes_: Sentences for the user on what it decided.
    """

    notes_: Sequence[str] = ()

    @abstractmethod
    def fit(self, training: ClassTraining) -> None:
        """Learn from labels, which are seldom a fair sample.

        Args:
            training: One fold's rows.

        Raises:
            TooFewRowsError: To leave the estimators' probabilities as they are.
        """

    @abstractmethod
    def predict(self, sources: Sources, estimated: np.ndarray | None) -> np.ndarray:
        """Classify. It must not change the classifier: threads share it.

        Args:
            sources: Any number of rows, with their redshifts hidden.
            estimated: As in `ClassTraining`.

        Returns:
            The probabilities of a star, a galaxy and a quasar, as (rows, 3). Each row sums to 1.
        """


class Prior(Plugin, ABC):
    """The redshift distribution expected of a source before its colours are known."""

    def fit(self, training: Training) -> None:
        """Learn from one population's `training` rows, of which there may be none."""

    @abstractmethod
    def evaluate(self, sources: Sources, grid: Grid) -> np.ndarray:
        """Compute the prior.

        Args:
            sources: Any number of rows.
            grid: The redshifts, which are not evenly spaced.

        Returns:
            Densities on any scale, of shape (rows, nodes), or (nodes,) if all rows share one.
        """


class Weighting(Plugin, ABC):
    """Says how much each training row counts.

    Attributes:
        reweights_scores: Whether the report may use it, with its default options, to make the
            scored sources resemble the catalogue. The first by name is used.
    """

    reweights_scores: ClassVar[bool] = False

    @abstractmethod
    def weigh(self, training: Sources, photometric: Sources) -> np.ndarray:
        """Compute the weights.

        Args:
            training: A population's rows with spectra.
            photometric: A sample of all of its rows.

        Returns:
            A weight, on any scale, per training row.
        """


class Selector(Plugin, ABC):
    """Picks out a population.

    Attributes:
        proposal_order: `photzplug init` asks selectors in this order, and then by name. It keeps
            the first proposal for each population that picks some rows.
    """

    proposal_order: ClassVar[int] = 0

    @classmethod
    def propose(
        cls, bands: Sequence[str], columns: Mapping[str, np.ndarray]
    ) -> Iterable[tuple[str, dict[str, Any]]]:
        """Suggest populations to `photzplug init`, which tries each on some rows.

        Args:
            bands: The names of the drafted bands.
            columns: Some rows of each of the catalogue's columns.

        Returns:
            Pairs of a population's name and this selector's options. By default, none.
        """
        return ()

    def prepare(self) -> None:
        """Read whatever must be saved with the model, such as a list to match against."""

    @abstractmethod
    def select(self, sources: Sources) -> np.ndarray:
        """True for each of the `sources` that is in the population."""


class Combiner(Plugin, ABC):
    """Merges the members into one P(z).

    Attributes:
        notes_: Sentences for the user on what it decided.
    """

    notes_: Sequence[str] = ()

    def fit(self, panel: Panel) -> None:
        """Learn from out-of-fold P(z) and `panel.sources.z_spec`. The `panel` may have no rows."""

    @abstractmethod
    def combine(self, panel: Panel) -> PDFs:
        """Merge the members. It must not change the combiner: threads share it.

        Args:
            panel: The calibrated members and the prior, for any number of rows. Their nodes are
                not evenly spaced, so integrate with `panel.grid.weights`.

        Returns:
            Densities on `panel.grid`, present wherever any member is.
        """

    def trust(self, panel: Panel) -> np.ndarray:
        """Each member's share in each row of the `panel`, as (rows, members), for the report."""
        return panel.present / np.maximum(panel.present.sum(axis=1, keepdims=True), 1)


class FilterLibrary(Plugin, ABC):
    """Gives filter curves by name."""

    @abstractmethod
    def names(self) -> Sequence[str]:
        """Every name that `curve` takes."""

    @abstractmethod
    def curve(self, name: str) -> FilterCurve:
        """The curve of this `name`, which is spelled as in `names`."""


class Preset(Plugin, ABC):
    """A survey's data model, by which `init` knows its columns."""

    @abstractmethod
    def data_model(self) -> Mapping[str, Any]:
        """The tables of a preset's file, as TOML would give them."""

    @staticmethod
    def from_file(path: Path) -> type[Preset]:
        """Make a preset of a TOML file, which is parsed only when the preset is used.

        Args:
            path: The file. Its stem is the preset's name, and its first line, a comment, the title.

        Returns:
            The class, for the `photzplug_presets` hook or for `register`.
        """
        text = path.read_text(encoding="utf-8-sig")
        title = text.partition("\n")[0].lstrip("# ") if text.startswith("#") else path.stem
        members = {"name": path.stem, "__doc__": title, "data_model": lambda _: tomllib.loads(text)}
        return type(path.stem, (Preset,), members)


class PzReader(ABC):
    """An open P(z) file. It holds no file handle, so threads and processes can share it.

    Attributes:
        ids: Int64 or text; None if the file has none, or only numbers its rows. A format may
            set it to what `toolkit.pack_ids` gave, which is unpacked only if it is asked for.
        n_rows: How many sources it has.
        kind: "trained" if the code that wrote the file may have learned from spectra.
        files: All that it reads, companions too.
        description: Tells the user, in a few words, what the file was taken to be.
        out_of_fold: Whether the file records that no row's P(z) saw that row's spectrum.
        first_row: For a partition with no ids, its place in the whole.
    """

    ids: np.ndarray | None
    n_rows: int
    kind: MemberKind
    files: Sequence[Path]
    description: str
    out_of_fold: bool = False
    first_row: int = 0

    if not TYPE_CHECKING:
        ids = Unpacking()

    @property
    def packed_ids(self) -> Ids | None:
        """The `ids`, still packed if they were."""
        held = vars(self).get("ids")
        return held if isinstance(held, PackedText) else self.ids

    @abstractmethod
    def read(self, rows: np.ndarray) -> Densities:
        """The P(z) of `rows`: one or more, increasing, with no repeats. Failed fits are absent."""

    def __len__(self) -> int:
        return self.n_rows


class PzFormat(Plugin, ABC):
    """Recognises and opens another code's P(z) files.

    Attributes:
        native: True only for the format that reads photzplug's own output folders.
    """

    native: ClassVar[bool] = False

    @classmethod
    def run_name(cls, path: Path) -> str:
        """What the files of one run share, so that `photzplug init` lists only one of them.

        Args:
            path: A file of this format.

        Returns:
            By default, the file's name without its last suffix.
        """
        return path.stem

    priority: ClassVar[int] = 0  # It is asked only about files that no higher format claims.

    @classmethod
    @abstractmethod
    def identify(cls, path: Path) -> bool:
        """Whether the content at `path` is of this format, even if damaged. It must be quick."""

    @abstractmethod
    def open(self, path: Path) -> PzReader:
        """Check the file at `path` and its companions, and raise `InputError` for any fault."""


class TableReader(ABC):
    """An open table.

    Attributes:
        columns: Their names.
        units: An entry for each column whose unit the file states.
        descriptions: The same for each column that the file describes. It may be left empty.
        n_rows: How many rows it has.
    """

    columns: Sequence[str]
    units: Mapping[str, str]
    descriptions: Mapping[str, str] = MappingProxyType({})
    n_rows: int

    @abstractmethod
    def read(self, columns: Sequence[str], start: int, stop: int) -> dict[str, np.ndarray]:
        """Rows `start` to `stop` of `columns`, in native byte order, and masked where empty."""


class CatalogFormat(Plugin, ABC):
    """Recognises and opens tables."""

    priority: ClassVar[int] = 0  # It is asked only about files that no higher format claims.

    @classmethod
    @abstractmethod
    def identify(cls, path: Path) -> bool:
        """Whether the content at `path` is of this format, even if damaged. It must be quick."""

    @abstractmethod
    def open(self, path: Path) -> TableReader:
        """Check the file at `path`, and raise `InputError` for any fault."""


@dataclass(frozen=True)
class Setup:
    """Another code's set-up, in photzplug's terms. Files are given as `Path`s.

    Attributes:
        settings: `catalog`, `bands` and other keys of the configuration that say how to read it.
        members: For each output that exists, its entry of `[external]`, as a table.
        todo: What the user must decide, a sentence each.
        remarks: What was not carried over, a sentence each.
    """

    settings: dict[str, Any]
    members: dict[str, dict[str, Any]]
    todo: list[str]
    remarks: list[str]


class Importer(Plugin, ABC):
    """Reads another code's parameter file, for `photzplug init`."""

    @classmethod
    @abstractmethod
    def identify(cls, path: Path) -> bool:
        """Whether the content at `path` is a parameter file of this code. It must be quick."""

    @abstractmethod
    def read(self, path: Path, keywords: Mapping[str, str]) -> Setup:
        """The set-up at `path`. The user's `keywords` replace those in the file."""


class Recipe(Plugin, ABC):
    """A named set of defaults."""

    @abstractmethod
    def defaults(self, populations: Sequence[str]) -> dict[str, Any]:
        """Configuration tables, as TOML would give them, for a field with these `populations`."""

    def defaults_with_filters(self, populations: Sequence[str]) -> dict[str, Any]:
        """The same, for a field with these `populations` whose bands have filter curves."""
        return self.defaults(populations)

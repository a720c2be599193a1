"""A validation, arranged for drawing: who is compared, in which colours, on which rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from photzplug.astro.band_choice import GOOD_SHARE, blue_to_red, measured_shares
from photzplug.contracts import Weighting
from photzplug.data.sources import ALL, GALAXY
from photzplug.metrics import figures as metrics
from photzplug.metrics.validation import Explanation, Scores, Validation, subsets
from photzplug.plugin_host.registry import registry
from photzplug.report import drawing
from photzplug.report.drawing import Legend, Style, plain
from photzplug.report.section import MissingData
from photzplug.report.statistics import LEAST_BINS, LEAST_IN_TREND, LEAST_PER_BIN

MOST_ROWS = 50_000  # per panel; more would change nothing that the eye can see
MOST_POPULATIONS = 6
MOST_FEATURED = 6
LEAST_ROWS = LEAST_PER_BIN  # behind any point or curve that sums sources up
LEAST_IN_PANEL = 30
NO_TREND = f"It needs {LEAST_IN_TREND} or more sources, to fill {LEAST_BINS} bins of {LEAST_ROWS}."
_NO_BANDS = "It needs a field configuration with [bands]."

OUTPUT_STYLE: Style = {"color": drawing.BLACK, "linewidth": 1.4}
_RIVAL_COLOURS = {"template": drawing.BLUE, "trained": drawing.VERMILION}
_MARKERS = "ov^sDP"

Groups = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Series:
    """A method as it appears throughout the report."""

    method: Scores
    name: str
    style: Style
    errors: np.ndarray

    @cached_property
    def is_outlier(self) -> np.ndarray:
        """Whether each row is one. A row with no P(z) is not."""
        return np.abs(self.errors) > metrics.OUTLIER_LIMIT

    def among(self, rows: np.ndarray) -> np.ndarray:
        """Those of the `rows`, given by number, that have a P(z)."""
        return rows[np.isfinite(self.errors[rows])]


class ReportData:
    """Groups of rows map a name to row numbers, and are thinned to `MOST_ROWS`."""

    def __init__(self, validation: Validation) -> None:
        self.validation = validation
        self.sources = validation.sources
        self.z = validation.sources.z_spec
        self.series = _styled_series(validation)
        self.output = self.series[0]
        self.members = [one for one in self.series[1:] if one.method.role == "member"]
        self.combined = self.output.method.role == "consensus"
        self.subject = f"the {self.output.name} consensus" if self.combined else self.output.name

    def __getstate__(self) -> dict[str, Any]:
        """`explain` needs the model and its open files, so it stays in this process."""
        return vars(self) | {"validation": replace(self.validation, explain=None)}

    @property
    def has_rivals(self) -> bool:
        """A consensus of one member is only that member again."""
        return len(self.members) > (1 if self.combined else 0)

    @cached_property
    def masks(self) -> dict[str, np.ndarray]:
        """`ALL` and each population that has rows, unless one population is all that there is."""
        masks = {name: mask for name, mask in subsets(self.sources).items() if mask.any()}
        return masks if len(masks) > 2 else {ALL: np.ones(len(self.z), bool)}

    @cached_property
    def scores(self) -> dict[tuple[Series, str], dict[str, float]]:
        """The figures of merit, by method and population."""
        return {
            (series, name): metrics.measure(series.method, self.z, mask)
            for series in self.series
            for name, mask in self.masks.items()
        }

    @cached_property
    def featured(self) -> list[Series]:
        """The kinds of consensus or, where there is only one, it and its members."""
        consensus = [one for one in self.series if one.method.role == "consensus"]
        if len(consensus) > 1 or (self.combined and len(self.members) == 1):
            return consensus
        return [self.output, *self.members][:MOST_FEATURED]

    def featured_in(self, group: np.ndarray) -> list[tuple[Series, np.ndarray]]:
        """Each featured method that has a P(z) for enough rows of `group`, with those rows."""
        found = [(series, series.among(group)) for series in self.featured]
        return [(series, rows) for series, rows in found if len(rows) >= LEAST_ROWS]

    @property
    def explain(self) -> Callable[[np.ndarray], Explanation]:
        """What gives the members' P(z) for some rows. Raises `MissingData` if they are gone."""
        if self.validation.explain is None:
            raise MissingData(
                "It needs the P(z) themselves, which were not kept with these scores."
            )
        return self.validation.explain

    def legend(self, markers: bool = False) -> Legend:
        """The featured methods' names and styles: lines, or else `markers`."""
        return [(plain(s.name), self.marked(s) if markers else s.style) for s in self.featured]

    def marked(self, series: Series) -> Style:
        """The style of a featured `series` as points."""
        marker = _MARKERS[self.featured.index(series) % len(_MARKERS)]
        return {"color": series.style["color"], "marker": marker, "markersize": 4, "linestyle": ""}

    @cached_property
    def populations(self) -> Groups:
        """The largest populations, if they have enough sources for a panel that sums them up."""
        return self.largest_populations(LEAST_IN_PANEL)

    def largest_populations(self, least: int) -> Groups:
        """Those with at `least` so many sources, in their given order."""
        sizes = {name: mask.sum() for name, mask in self.masks.items() if name != ALL}
        largest = sorted(sizes, key=lambda name: -sizes[name])[:MOST_POPULATIONS]
        return self._groups({name: self.masks[name] for name in sizes if name in largest}, least)

    @cached_property
    def broad_groups(self) -> Groups:
        """The selected populations together, as the paper's "AGN" are, and the galaxies."""
        selected = [name for name in self.masks if name not in (ALL, GALAXY)]
        if len(selected) < 2:
            return self.populations
        union = np.any([self.masks[name] for name in selected], axis=0)
        name = " or ".join(selected) if len(selected) == 2 else "all but galaxies"
        return self._groups({name: union, GALAXY: ~union})

    @cached_property
    def trend_groups(self) -> Groups:
        """The `broad_groups` that are large enough for a trend, or else all rows together."""
        large = {n: rows for n, rows in self.broad_groups.items() if len(rows) >= LEAST_IN_TREND}
        return large or self._groups({})

    def _groups(self, masks: dict[str, np.ndarray], least: int = LEAST_IN_PANEL) -> Groups:
        groups = {name: np.flatnonzero(mask) for name, mask in masks.items()}
        groups = {name: rows for name, rows in groups.items() if len(rows) >= least}
        return {name: thin(rows) for name, rows in (groups or {ALL: self.all_rows}).items()}

    @property
    def all_rows(self) -> np.ndarray:
        """The number of every row."""
        return np.arange(len(self.z))

    def z_limit(self, rows: np.ndarray, estimates: bool = False) -> float:
        """An axis to here holds these `rows`' redshifts and, if asked, the featured `estimates`."""
        shown = [one.method.rows["z1_median"] for one in self.featured if estimates]
        return float(np.nanmax([z[rows] for z in (self.z, *shown)])) * 1.03 + 0.05

    @property
    def magnitude(self) -> np.ndarray:
        """Each row's reference magnitude. Raises `MissingData` if there are none."""
        magnitude = self.validation.magnitude
        if magnitude is None or len(np.unique(thin(magnitude[np.isfinite(magnitude)]))) < 2:
            raise MissingData(_NO_BANDS)
        return magnitude

    @property
    def magnitude_label(self) -> str:
        """The label of an axis of `magnitude`."""
        return f"{plain(self.sources.reference_band or 'Reference', 14)} (AB mag)"

    @cached_property
    def good_bands(self) -> list[str]:
        """The reference band and the well-measured ones, or else the best three, blue to red."""
        sources = self.sources[thin(self.all_rows)]
        if not sources.bands:
            raise MissingData(_NO_BANDS)
        shares = dict(zip(sources.bands, measured_shares(sources), strict=True))
        enough = min(GOOD_SHARE, sorted(shares.values())[-3:][0])
        return blue_to_red(
            [b for b in shares if shares[b] >= enough or b == sources.reference_band]
        )

    @cached_property
    def reweighting(self) -> tuple[np.ndarray, str]:
        """Weights that make the rows resemble the catalogue, and a sentence on their method.

        A row that was thinned away has a weight of 0.
        """
        sample = self.validation.sample
        if sample is None or not len(sample) or not sample.bands:
            raise MissingData(_NO_BANDS)
        able = [
            offer.plugin for offer in registry.offers(Weighting) if offer.plugin.reweights_scores
        ]
        if not able:
            raise MissingData("It needs a weighting plugin that sets `reweights_scores`.")
        rows, weights = thin(self.all_rows, 20_000), np.zeros(len(self.z))
        weights[rows] = able[0]().weigh(self.sources[rows], sample[thin(np.arange(len(sample)))])
        summary = (able[0].__doc__ or "").partition("\n")[0]
        return weights, f"The weighting is {able[0].name}: {summary[:1].lower()}{summary[1:]}"


def thin(values: np.ndarray, most: int = MOST_ROWS) -> np.ndarray:
    """At most `most` of the `values`, drawn at random and kept in order."""
    if len(values) <= most:
        return values
    return values[np.sort(np.random.default_rng(0).choice(len(values), most, replace=False))]


def _styled_series(validation: Validation) -> list[Series]:
    styled: list[Series] = []
    n_members = 0
    for method in validation.methods:
        if method.role == "uncalibrated":
            continue
        if not styled:
            style = OUTPUT_STYLE
        elif method.role == "member":
            style, n_members = drawing.member_style(n_members), n_members + 1
        else:
            style = {"color": _RIVAL_COLOURS.get(method.name, drawing.GREY), "linewidth": 1.1}
        taken = any(method.name == other.name for other in styled)
        name = f"{method.name} ({method.role})" if taken else method.name
        errors = metrics.scaled_errors(method.rows["z1_median"], validation.sources.z_spec)
        styled.append(Series(method, name, style, errors))
    return styled

"""Axes hold every point, and nothing is summed up from a handful of sources."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from report_helpers import made_validation, simulated_sources

from photzplug import PDFs
from photzplug.metrics.classes import ClassValidation
from photzplug.report import classes, radio, stacks, statistics, trends
from photzplug.report.page import CLASSES, CONTENTS
from photzplug.report.report_data import ReportData
from photzplug.report.section import MissingData

pytestmark = pytest.mark.filterwarnings("error")

ENTRIES = {entry.stem: entry for entries in (*CONTENTS.values(), CLASSES) for entry in entries}
TRENDS = (
    "stacked_pz", "by_redshift", "by_photoz", "by_magnitude", "peak_width", "trust",
    "radio_luminosity", "radio_flux",
)  # fmt: skip


def study_of(n_rows, n_agn=0, **options):
    """Sources that are all radio sources, of which the first `n_agn` are AGN."""
    made, agn = made_validation(n_rows, **options), np.arange(n_rows) < n_agn
    columns = {"radio": np.random.default_rng(0).lognormal(0, 1, n_rows)}
    sources = replace(made.sources, columns=columns, populations={"agn": agn, "galaxy": ~agn})
    return ReportData(replace(made, sources=sources))


def labelled_classes(n_rows):
    """The first row is the only star, and is far brighter and bluer than any other."""
    sources, rng = simulated_sources(n_rows), np.random.default_rng(0)
    flux = sources.flux.copy()
    flux[0] = 10.0 ** np.linspace(9, 2, flux.shape[1])
    sources = replace(sources, flux=flux)
    quasar = rng.beta(0.3, 0.3, n_rows)
    probabilities = np.column_stack([np.zeros(n_rows), 1 - quasar, quasar])
    probabilities[0] = 1, 0, 0
    labels = np.eye(3, dtype=bool)[np.r_[0, 1 + (rng.random(n_rows) < quasar)[1:]]]
    return ClassValidation(sources, probabilities, labels, np.ones(n_rows))


def titles(section):
    return [axes.get_title() for axes in section.figure.axes]


def test_axes_hold_every_point():
    study, found, n_points = study_of(400, 100), labelled_classes(400), 0
    for stem, entry in ENTRIES.items():
        try:
            figure = entry.make(found if entry in CLASSES else study).figure
        except MissingData:
            continue
        for axes in figure.axes if figure else ():
            low, high = np.sort([axes.get_xlim(), axes.get_ylim()]).T
            for points in (line.get_xydata() for line in axes.lines if line.get_marker() != "None"):
                assert not ((points < low) | (points > high)).any(), stem
                n_points += len(points)
    assert n_points > 4000
    assert titles(classes.colour_plane(found))[0] == "star (n = 1)"


@pytest.mark.parametrize("stem", TRENDS)
def test_a_trend_needs_three_bins_of_twenty(stem):
    with pytest.raises(MissingData, match="60 or more sources"):
        ENTRIES[stem].make(study_of(59))
    assert set(ENTRIES[stem].make(study_of(60)).columns()["n"]) == {20}


@pytest.mark.parametrize("stem", TRENDS[:6])
def test_small_populations_are_left_out_of_a_trend_or_else_pooled(stem):
    for n_rows, shown in ((140, "galaxy"), (80, "all")):
        section = ENTRIES[stem].make(study_of(n_rows, 40))
        assert all(title.startswith(shown) for title in titles(section))


def test_a_long_tail_still_gives_a_trend_and_two_values_do_not():
    rows = np.arange(90)
    assert list(map(len, statistics.split(rows, np.r_[rows[:85], 1e4 * rows[85:]]))) == [30] * 3
    assert statistics.split(rows, rows % 2) == []


def test_axes_are_not_stretched_over_nothing():
    made = study_of(300, scatter=0.01).validation
    narrow = 1 + np.linspace(0, 0.01, 300)
    sources = replace(made.sources, columns={"radio": narrow})
    study = ReportData(
        replace(made, sources=sources, magnitude=20 * narrow, methods=made.methods[:1])
    )
    assert radio.subsamples(study).figure.axes[1].get_xlim()[1] >= 1
    for make, least in (
        (radio.against_flux, 0.5),
        (trends.against_magnitude, 1),
        (trends.peak_widths, 1),
    ):
        assert np.ptp(make(study).figure.axes[0].get_xlim()) == pytest.approx(least)


def test_stacks_name_each_population_and_count_only_sources_with_a_pz():
    made = study_of(400, 100).validation

    def explain(rows):
        whole = made.explain(rows)
        values = whole.consensus.values * (rows % 4 > 0)[:, None]
        return replace(whole, consensus=PDFs.from_density(made.grid, values))

    section = stacks.stacked(ReportData(replace(made, explain=explain)))
    methods = "hybrid", "eazy", "gpz"
    assert titles(section) == [f"{name}: {one}" for name in ("agn", "galaxy") for one in methods]
    table = Table(section.columns())
    assert table["n"].min() >= 20
    output = table[(table["population"] == "galaxy") & (table["method"] == "hybrid")]
    columns = output.group_by("z_spec_low").groups
    assert sum(column["n"][0] for column in columns) == 225
    for column in columns:
        mean = np.average(column["z"], weights=column["probability"])
        assert column["z_spec_low"][0] - 0.05 < mean < column["z_spec_high"][0] + 0.05


def test_the_classes_are_summed_up_in_bins_of_twenty():
    table = Table(classes.reliability(labelled_classes(150)).columns())
    assert table["n"].min() >= 20 and table["n"][table["kind"] == "quasar"].sum() == 150
    with pytest.raises(MissingData, match="60 or more sources"):
        classes.against_magnitude(labelled_classes(35))

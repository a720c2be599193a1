"""Cuts, scores against photo-z, and what a figure may leave out."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from report_helpers import made_validation

from photzplug.report import calibration, comparison, cuts, trends, write_report
from photzplug.report.report_data import ReportData


def with_output(made, **columns):
    output = made.methods[0]
    return ReportData(replace(made, methods=[replace(output, rows=output.rows | columns)]))


def test_the_cuts_on_p_outlier_reach_their_targets():
    made, rng = made_validation(1000), np.random.default_rng(0)
    chances = np.linspace(0, 0.2, 1000)  # the mean up to any limit is half of it
    wrong = rng.random(1000) < chances
    study = with_output(made, p_outlier=chances, z1_median=made.sources.z_spec + 5 * wrong)
    table = Table(cuts.for_targets(study).columns())[:3]
    assert list(table["limit"]) == pytest.approx([0.02, 0.04, 0.1], abs=0.0011)
    assert list(table["kept"]) == pytest.approx([0.1, 0.2, 0.5], abs=0.006)
    for row in table:
        assert row["outliers"] == wrong[chances <= row["limit"]].mean()
        assert row["outliers_low"] <= row["outliers"] < row["outliers_high"]


def test_a_target_that_no_cut_reaches_has_no_limit():
    table = cuts.for_targets(with_output(made_validation(100), p_outlier=np.full(100, 0.03)))
    assert table.columns()["limit"][:3] == pytest.approx([np.nan, np.nan, 1], nan_ok=True)
    assert table.columns()["kept"][:3].tolist() == [0, 0, 1]


def test_sources_thrown_to_high_redshift_show_as_an_impure_bin_and_stay_on_the_axes():
    made = made_validation(600)
    study = with_output(made, z1_median=np.where(np.arange(600) % 10, made.sources.z_spec, 12.0))
    table = Table(trends.against_photo_z(study).columns())
    assert table["outliers"][table["z_phot"] == 12].min() > 0.9
    assert table["outliers"][0] == 0
    assert all(
        axes.get_ylim()[1] > np.log1p(12) for axes in comparison.point_estimates(study).figure.axes
    )


def test_the_true_distribution_has_every_source_and_poisson_errors():
    study = ReportData(made_validation(600))
    table = Table(calibration.distributions(study).columns())
    true = table[(table["curve"] == "true") & (table["population"] == "galaxy")]
    widths = (1 + true["z"]) * np.diff(np.log1p(true["z"]))[0]
    assert true["density"] @ widths == pytest.approx(1, abs=1e-3)
    peak = true[true["density"].argmax()]
    count = peak["density"] * widths[true["density"].argmax()] * study.masks["galaxy"].sum()
    assert (peak["high"] - peak["low"]) / 2 == pytest.approx(peak["density"] / count**0.5, rel=0.15)


def test_a_handful_of_sources_is_drawn_only_one_by_one(tmp_path):
    write_report(made_validation(12), tmp_path, "few")
    assert {path.stem for path in tmp_path.glob("figures/*")} == {"scores", "photoz"}

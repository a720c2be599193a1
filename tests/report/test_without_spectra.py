"""The report and `plot` on the SED model, with few spectra or none."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table
from report_helpers import made_validation

import photzplug
from photzplug.commands.overview import overview_of
from photzplug.demo import write_field
from photzplug.inputs.partitions import find_partitions
from photzplug.report import catalogue, sed_panel, write_report


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A run in which ch1 is 2.8 mag too bright, as if Vega were taken for AB."""
    folder = write_field(tmp_path_factory.mktemp("sed"), 300).parent
    table = Table.read(folder / "catalog.fits")
    for name in ("ch1_flux", "ch1_fluxerr"):
        table[name][table[name] != -99] *= 10 ** (0.4 * 2.8)
    table.write(folder / "catalog.fits", overwrite=True)
    job = photzplug.Job(folder / "out", workers=1, output={"report": False})
    job.run(folder / "no_spectra.toml", accept_zero_points=True)
    return folder / "out"


@pytest.fixture(scope="module")
def overview(out):
    model = photzplug.load(out)
    partitions = find_partitions(out.with_name("catalog.fits"), {}, False)
    return overview_of(model, partitions, model.reading(accept_zero_points=True))


def test_the_overview_is_that_of_the_output(out, overview):
    result = photzplug.read_result(out)
    for name in ("z1_median", "flags", "sed_chi2"):
        np.testing.assert_allclose(overview.columns[name], result.columns[name], rtol=1e-4)
    nz = catalogue.distribution(overview).columns()
    share = nz["density"][0] * nz["high"][0]
    weights = 1 - result.columns.get("p_star", np.zeros(len(result)))
    expected = np.average(result.pdfs.probability(0, nz["high"][0]), weights=weights)
    assert share == pytest.approx(expected, abs=0.005)


def test_an_empty_catalogue_has_no_overview(out, tmp_path):
    Table.read(out.with_name("catalog.fits"))[:0].write(tmp_path / "empty.fits")
    model, partitions = photzplug.load(out), find_partitions(tmp_path / "empty.fits", {}, False)
    assert overview_of(model, partitions, model.reading()) is None


def test_with_no_spectra_nothing_is_scored_and_a_wrong_band_is_named(overview, tmp_path):
    write_report(None, tmp_path, "field", overview)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Band ch1 is" in page and "mixture was left out" in page
    assert not any(text in page for text in ('class="lacking"', "NMAD", "#definitions"))
    assert page.count("<img") == 5
    bands = Table.read(tmp_path / "figures/bands.ecsv")
    assert bands["offset"][bands["band"] == "ch1"][0] == pytest.approx(-2.8, abs=0.4)


def test_a_few_spectra_are_all_shown_and_not_scored(overview, tmp_path):
    write_report(made_validation(12), tmp_path, "field", replace(overview, fits={}))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Held-out sources: 12." in page
    assert not any(text in page for text in ('class="lacking"', "NMAD", "The photometry"))
    assert len(Table.read(tmp_path / "figures/photoz.ecsv")) == 12


def test_plot_draws_each_sources_own_sed_at_each_peak(cli, out, tmp_path, monkeypatch):
    drawn, draw = [], sed_panel.draw_seds
    monkeypatch.setattr(sed_panel, "draw_seds", lambda *args: drawn.append(args[1]) or draw(*args))
    summary = photzplug.read_result(out).columns
    rows = [np.argmax(np.nan_to_num(summary["z2_area"])), np.argmax(np.isnan(summary["z2_median"]))]
    cli("plot", out, *summary["id"][rows], "-o", tmp_path / "seds.svg")
    magnitudes = Table.read(out.with_name("catalog.fits"))["i_mag"]
    for row, seds, n_peaks in zip(rows, drawn, (2, 1), strict=True):
        peaks = [summary["z1_median"][row], summary["z2_median"][row]][:n_peaks]
        assert list(seds) == pytest.approx(peaks, abs=1e-3)
        sed = next(iter(seds.values()))
        shown = 23.9 - 2.5 * np.log10(sed.flux[sed.bands.index("i")])
        assert shown == pytest.approx(magnitudes[row], abs=0.25)

import math
import tomllib
from dataclasses import replace

import pytest
from astropy.table import Table

import photzplug
from photzplug.commands.init import draft_config
from photzplug.report.radio import against_luminosity
from photzplug.report.report_data import ReportData


def test_the_radio_flux_is_read_in_the_unit_that_the_file_states(demo_field):
    config = photzplug.load_config(demo_field)
    table = Table.read(config.catalog)
    table[config.radio.flux].unit = "Jy"
    quick = {"catalog": table, "estimators": {"mixture": False}, "fitting": {"folds": 2}}
    radio = {"flux": config.radio.flux}
    assert photzplug.fit(demo_field, radio=radio, **quick).validation.radio.mjy == 1000
    with pytest.raises(photzplug.ConfigError, match=r"'uJy', but the file gives .* in Jy"):
        photzplug.fit(demo_field, radio=radio | {"unit": "uJy"}, **quick)


def test_evaluate_reads_the_unit_that_the_file_states(demo_field, demo_model, tmp_path):
    table = Table.read(demo_field.with_name("catalog.fits"))
    table["radio_flux"].unit = "Jy"
    table.write(catalog := tmp_path / "catalog.fits")
    photzplug.Job(out := tmp_path / "out", workers=1).predict(demo_model, catalog)
    truth = demo_field.with_name("truth.fits")
    assert photzplug.evaluate([out], truth).radio.mjy == 1000
    field = photzplug.load_config(demo_field, catalog=catalog)
    assert photzplug.evaluate([out], truth, field=field).radio.mjy == 1000


def test_init_drafts_any_unit_that_the_file_states(tmp_path):
    Table({"radio_flux": [1.0, 2.0]}, units={"radio_flux": "nJy"}).write(tmp_path / "cat.ecsv")
    draft = draft_config(tmp_path / "cat.ecsv", tmp_path / "field.toml")
    radio = photzplug.load_config(tomllib.loads(draft.text)).radio
    assert radio.as_stated("nJy").mjy == pytest.approx(1e-6)


def test_luminosities_are_in_the_configured_cosmology(demo_field, tmp_path):
    derived = {"cosmology": {"H0": 35, "Om0": 0.3}}
    quick = {"estimators": {"mixture": False}, "fitting": {"folds": 2}, "derived": derived}
    config = photzplug.load_config(demo_field, **quick)
    model, truth = photzplug.fit(config), demo_field.with_name("truth.fits")
    photzplug.Job(out := tmp_path / "out", workers=1).predict(model, config.catalog)
    for validation in (
        model.validation,
        photzplug.evaluate([out], truth),
        photzplug.evaluate([out], truth, field=config),
    ):
        own, usual = (
            against_luminosity(ReportData(each))
            for each in (validation, replace(validation, cosmology=None))
        )
        gain = own.columns()["log_luminosity_w_hz"] - usual.columns()["log_luminosity_w_hz"]
        assert gain == pytest.approx(math.log10(4), abs=1e-3)
        assert "H0 = 35" in own.caption

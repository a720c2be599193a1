"""The `[derived]` table, cosmologies and radio luminosities."""

import numpy as np
import pytest
from astropy import cosmology, units
from astropy.table import Table

import photzplug
from photzplug import ConfigError, load_config
from photzplug.demo.survey import simulate
from photzplug.toolkit import distance_table, tabulated_distance

NEW = Table(simulate(60, first_id=10**6).catalog)
COLUMN = "log_radio_luminosity"


@pytest.fixture(scope="module")
def with_filters(demo_field):
    return demo_field.with_name("no_spectra.toml")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, cosmology.FlatLambdaCDM(70, 0.3)),
        ("WMAP9", cosmology.WMAP9),
        ({"h0": 60, "om0": 0.2, "ode0": 0.5}, cosmology.LambdaCDM(60, 0.2, 0.5)),
        (cosmology.Planck18, cosmology.Planck18),
        (cosmology.FlatwCDM(70, 0.3, w0=-0.8), cosmology.FlatwCDM(70, 0.3, w0=-0.8)),
    ],
)
def test_distances_are_astropys(demo_field, given, expected):
    settings = load_config(demo_field, derived={"cosmology": given}).to_dict()["derived"]
    z = np.geomspace(0.002, 30, 50)
    found = tabulated_distance(distance_table(settings["cosmology"]), z)
    assert found == pytest.approx(expected.luminosity_distance(z).value, rel=1e-4)


@pytest.mark.parametrize(
    ("derived", "words"),
    [
        ({"cosmology": "Plank18"}, "Planck18"),
        ({"cosmology": {"H0": 0.7, "Om0": 0.3}}, "km/s/Mpc"),
        ({"cosmology": {"H0": 70}}, "Om0"),
        ({"cosmology": {"H0": 70, "Om0": 30}}, "Om0 = 30 must be a fraction"),
        ({"cosmology": {"H0": 70, "Om0": np.nan}}, "Om0 = nan"),
        ({"cosmology": {"H0": 70, "Om0": 0.3, "Tcmb0": 2725}}, "kelvin"),
        ({"cosmology": {"H0": 70, "Om0": 0.3, "h0": 50}}, "one parameter twice"),
        ({"cosmology": {"H0": 70, "Om0": 0.3, "Ode0": 1.5}}, "do not grow"),
        ({"cosmology": {"H0": 70, "Omega_m": 0.3}}, "no 'Omega_m'"),
        ({"rest_frame": {"V": "bessel_V"}}, r"rest_frame\.V.*bessell_V"),
        ({"rest_frame": {"U": "bessell_U", "u": "sdss_u0"}}, "cannot tell it from U"),
        ({"rest_frame": {"V band": "bessell_V"}}, "letters, digits"),
        ({"rest_frame": {"V": "bessell_V"}}, "needs the sed estimator"),
    ],
)
def test_mistakes_are_named(demo_field, derived, words):
    with pytest.raises((ConfigError, photzplug.InputError), match=words):
        photzplug.fit(demo_field, derived=derived)


def test_derivers_follow_the_configuration(demo_field, with_filters):
    assert list(load_config(demo_field).derivers) == ["radio_luminosity"]
    assert not load_config(demo_field, derived={"write": False}).derivers
    own = {"mine": {"plugin": "radio_luminosity", "spectral_index": 0}}
    assert list(load_config(demo_field, derivers=own).derivers) == ["mine"]
    mine = load_config(demo_field, derivers=own, derived={"cosmology": "WMAP9"}).derivers["mine"]
    assert (mine.create().cosmology, mine.create().spectral_index) == ("WMAP9", 0)
    assert "rest_frame" in load_config(with_filters).derivers
    assert "rest_frame" not in load_config(with_filters).for_merging({}).derivers


def test_radio_luminosities(demo_model):
    catalog = NEW.copy()
    catalog["radio_flux"][:3] = -99, 0, np.nan
    found = demo_model.predict(catalog).columns
    assert np.isnan(found[COLUMN][:3]).all()
    known = np.isfinite(found["z_spec"])
    assert known.any() and not known.all()
    for end, column in (("", "z_best"), ("_l68", "z_l68"), ("_u68", "z_u68")):
        z = np.where(known, found["z_spec"], found[column])[3:]
        area = 4 * np.pi * cosmology.FlatLambdaCDM(70, 0.3).luminosity_distance(z) ** 2
        power = (area * NEW["radio_flux"].value[3:] * units.mJy / (1 + z) ** 0.3).to_value("W/Hz")
        assert found[COLUMN + end][3:] == pytest.approx(np.log10(power), abs=1e-4)


def test_a_later_catalogue_may_have_another_unit_or_no_radio_flux(demo_model):
    catalog, expected = NEW.copy(), demo_model.predict(NEW).columns[COLUMN]
    catalog["radio_flux"] = catalog["radio_flux"] / 1e3 * units.Jy
    assert demo_model.predict(catalog).columns[COLUMN] == pytest.approx(expected, abs=1e-4)
    del catalog["radio_flux"]
    assert np.isnan(demo_model.predict(catalog).columns[COLUMN]).all()


@pytest.mark.parametrize("derived", [{"cosmology": "WMAP9"}, {"rest_frame": {"V": "bessell_V"}}])
def test_a_later_field_cannot_ask_for_other_derived_columns(demo_model, demo_field, derived):
    same = photzplug.load_config(demo_field, derived={"cosmology": {"H0": 70, "Om0": 0.3}})
    assert len(demo_model.predict(same.catalog, field=same))
    with pytest.raises(photzplug.ConfigError, match="fit again"):
        demo_model.predict(same.catalog, field=photzplug.load_config(demo_field, derived=derived))


def test_a_radio_setting_that_would_mislead_is_refused(demo_field):
    with pytest.raises(ConfigError, match=r"write -0\.7"):
        photzplug.fit(demo_field, radio={"flux": "radio_flux", "spectral_index": 0.7})
    catalog = Table.read(demo_field.with_name("catalog.fits"))
    catalog["radio_flux"].unit = "mag"
    with pytest.raises(photzplug.InputError, match="in mag, which is no flux density"):
        photzplug.fit(demo_field, catalog=catalog)


def test_a_later_catalogue_cannot_give_a_luminosity_for_a_flux(demo_model):
    catalog = NEW.copy()
    catalog["radio_flux"].unit = "W / Hz"
    with pytest.raises(photzplug.PhotzplugError, match="in W / Hz, which is no flux density"):
        demo_model.predict(catalog)


def test_a_cosmology_may_be_given_in_quantities(demo_field):
    given = {"H0": 7e4 * units.m / units.s / units.Mpc, "Om0": np.float32(0.25)}
    found = load_config(demo_field, derived={"cosmology": given}).derived.cosmology
    assert found == {"H0": pytest.approx(70), "Om0": 0.25}


def test_a_saved_model_needs_no_filter_file(with_filters, tmp_path):
    curve = tmp_path / "mine.txt"
    curve.write_text("5000 0\n5100 1\n5900 1\n6000 0\n")
    derived = {"rest_frame": {"V": str(curve)}, "cosmology": "Planck18"}
    model = photzplug.fit(with_filters, derived=derived, grid={"z_max": 2}, workers=1)
    model.save(tmp_path / "model.hdf5")
    field = photzplug.load_config(with_filters, derived=derived)
    curve.unlink()
    before = model.predict(NEW).columns
    after = photzplug.load(tmp_path / "model.hdf5").predict(NEW, field=field).columns
    assert -24 < np.nanmedian(after["abs_mag_V"]) < -19
    for name in ("abs_mag_V_l68", "log_mass"):
        np.testing.assert_allclose(before[name], after[name], atol=1e-4)

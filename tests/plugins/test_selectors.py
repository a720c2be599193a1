import pickle

import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Table
from catalog_helpers import from_magnitudes, open_field, read

from photzplug import ConfigError, InputError, Selector
from photzplug.plugin_host.registry import registry


def selector(name, folder=None, **options):
    made = registry.create(Selector, name, options, "populations.test", folder)
    made.prepare()
    return made


def flagged(cells, **options):
    sources = read({"flag": cells}, ["flag"])
    return selector("column", column="flag", **options).select(sources).astype(int).tolist()


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        ([True, False], {}, [1, 0]),
        ([1, 0, 2, -1, -99, 99], {}, [1, 0, 1, 0, 0, 0]),
        ([1.0, np.nan, np.inf, -999.0], {}, [1, 0, 0, 0]),
        (np.ma.array([1, 1], mask=[0, 1]), {}, [1, 0]),
        (["True", " yes", "F", "no", "", "1", "-99"], {}, [1, 1, 0, 0, 0, 1, 0]),
        (np.array([b"QSO ", b"GALAXY", b"qso"]), {"values": "QSO"}, [1, 0, 1]),
        (["3", "4.0", "x"], {"values": [3, 4]}, [1, 1, 0]),
        ([3, 4, -99], {"values": ["3", -99]}, [1, 0, 1]),
        ([True, False], {"values": False}, [0, 1]),
        (np.ma.array([0, 0], mask=[0, 1]), {"values": 0}, [1, 0]),
        (np.float32([0.9, 0.5, 99]), {"min": 0.9}, [1, 0, 0]),
        ([0.1, -99, -3, np.nan], {"max": 0.5}, [1, 0, 1, 0]),
        ([5, 99, 120], {"min": 10}, [0, 1, 1]),
        ([5.0, 99.0], {"min": 90, "max": 100}, [0, 1]),
    ],
)
def test_column(cells, options, expected):
    assert flagged(cells, **options) == expected


def test_a_column_of_classes_needs_its_values():
    with pytest.raises(InputError, match=r"'flag'.*'QSO'.*`values`"):
        flagged(["QSO"])


def test_real_fields(shared):
    atlas = open_field(shared, "atlas").read(0, 10_000)
    assert selector("donley", bands=["ch1", "ch2", "ch3", "ch4"]).select(atlas).sum() == 124
    donley = selector("donley").select(atlas)
    assert donley.sum() == 124
    assert selector("stern2005").select(atlas)[donley].mean() > 0.9
    stripe82 = open_field(shared, "stripe82", ["is_quasar"]).read(0, 10_000)
    quasars = selector("column", column="is_quasar").select(stripe82)
    assert quasars.sum() == 595
    assert quasars[selector("stern2012").select(stripe82)].mean() > 3 * quasars.mean()


def test_the_stern_wedge_is_in_vega_magnitudes():
    x = np.array([1.0, 0.58, 0.62, 1.0, 1.0, 1.8, 1.8, 1.0])
    y = np.array([0.8, 0.80, 0.80, 0.36, 0.40, 0.98, 1.02, np.nan])
    sources = from_magnitudes(irac1=15 + y + 2.779, irac2=15 + 3.264 + 0 * x,
                              irac3=14 + x + 3.748, irac4=14 + 4.382 + 0 * x)  # fmt: skip
    assert selector("stern2005").select(sources).tolist() == [1, 0, 1, 0, 1, 0, 1, 0]


def test_stern2012_needs_a_good_w2():
    bands = {"W1": [17.17, 17.15, 19.5, 17.5], "W2": [17, 17, 19, 99]}
    assert selector("stern2012").select(from_magnitudes(**bands)).tolist() == [1, 0, 0, 0]
    assert not selector("stern2012").select(from_magnitudes(0.4, **bands)).any()


def test_bands_that_cannot_be_told_are_asked_for():
    with pytest.raises(ConfigError, match="`bands`"):
        selector("donley").select(from_magnitudes(g=[20]))


def test_xray_to_optical_ratio():
    # At i = 20 the band passes 3.6e-28 erg/s/cm²/Hz over 7e13 Hz, or 2.6e-14 erg/s/cm².
    flux = [3e-15, 2e-15, -99, 0, np.nan, 99, 1e-16, 1e-13]
    sources = from_magnitudes(i=[20] * 6 + [99, -99], columns={"fx": flux})
    assert selector("xray", flux="fx").select(sources).tolist() == [1, 0, 0, 0, 0, 0, 1, 0]
    assert selector("xray", flux="fx", constant=5.8).select(sources)[1]


@pytest.mark.parametrize("kind", ["ratio", "normalised"])
def test_both_kinds_of_hardness_make_the_same_cut(kind):
    ratio = np.array([0.79, 0.81, 5, 5])
    hardness = ratio if kind == "ratio" else (ratio - 1) / (ratio + 1)
    columns = {"fx": [1e-17, 1e-17, 1e-17, 0, 1e-17], "hr": [*hardness, 99]}
    chosen = selector("xray", flux="fx", hardness="hr", hardness_kind=kind)
    assert chosen.select(from_magnitudes(i=[18] * 5, columns=columns)).tolist() == [0, 1, 1, 0, 0]


def test_xray_mistakes():
    with pytest.raises(ConfigError, match="hardness_kind"):
        selector("xray", flux="fx", hardness="hr")
    for flux in (3.5, -14.2):
        with pytest.raises(InputError, match="flux_unit"):
            selector("xray", flux="fx").select(from_magnitudes(i=[20], columns={"fx": [flux]}))
    scaled = selector("xray", flux="fx", flux_unit=1e-14)
    assert scaled.select(from_magnitudes(i=[20, 20], columns={"fx": [3.5, 0.1]})).tolist() == [1, 0]


def test_crossmatch_agrees_with_astropy_and_needs_its_file_only_once(tmp_path):
    rng = np.random.default_rng(0)
    ours, theirs = rng.uniform(-0.02, 0.02, (2, 2, 300)) + np.array([[0], [70]])
    ours[0] %= 360
    Table({"RAJ2000": theirs[0], "DEJ2000": theirs[1]}).write(tmp_path / "list.fits")
    matcher = selector("crossmatch", tmp_path, catalog="list.fits", radius_arcsec=2)
    (tmp_path / "list.fits").unlink()
    apart = SkyCoord(*ours, unit="deg").match_to_catalog_sky(SkyCoord(*theirs, unit="deg"))[1]
    sources = read({"RA": ours[0], "DEC": ours[1]}, matcher.required_columns())
    assert 30 < (apart.arcsec < 2).sum() < 270
    assert (matcher.select(sources) == (apart.arcsec < 2)).all()
    assert (pickle.loads(pickle.dumps(matcher)).select(sources) == (apart.arcsec < 2)).all()

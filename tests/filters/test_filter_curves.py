"""Filter curves: their photometry, their libraries, and files as people save them."""

import io
import tomllib

import numpy as np
import pytest
from astropy import units
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid

from photzplug import ConfigError, FilterCurve, InputError
from photzplug.filters import FilterSpec, resolve, two_columns
from photzplug.plugin_host import options
from photzplug.plugins.filters import SedpyFilters, SpecliteFilters
from photzplug.report import drawing
from photzplug.report.filter_figure import draw_filters
from photzplug.toolkit import find_instrument

LIBRARIES = (SedpyFilters(), SpecliteFilters())
EDGES = np.arange(np.log(800), np.log(2e7), 0.005)
POINTS = [(4000, 0), (4200, 0.25), (4750.5, 0.5), (5300, 0.375), (5500, 0)]
CLEAN = FilterCurve("curve", *np.transpose(POINTS))


def rows(pattern="{} {}", x=1, y=1, points=POINTS):
    return "".join(pattern.format(f"{a * x:.10g}", f"{b * y:.10g}") + "\n" for a, b in points)


def from_text(folder, text, band="", name="curve.txt", **keys):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return resolve({"file": name, **keys}, folder, band)


def assert_same(found, wanted=CLEAN):
    np.testing.assert_allclose(found.weights(EDGES), wanted.weights(EDGES), atol=1e-9)


def sedpy_magnitudes(name, wavelength, f_lambda):
    from sedpy.observate import Filter

    return Filter(name).ab_mag(wavelength, f_lambda)


def speclite_magnitudes(name, wavelength, f_lambda):
    from speclite.filters import load_filter

    return load_filter(name).get_ab_magnitude(f_lambda, wavelength)


@pytest.mark.parametrize(
    ("library", "theirs"), [(LIBRARIES[0], sedpy_magnitudes), (LIBRARIES[1], speclite_magnitudes)]
)
def test_magnitudes_agree_with_the_librarys_own_for_all_its_filters(library, theirs):
    wavelength = np.exp(EDGES[:-1, None] + 0.005 * (np.arange(20) + 0.5) / 20).ravel()
    x = np.log(wavelength / 5500)
    breaks = 1 + 0.6 * np.tanh(np.sin(9 * x) / 0.05)
    lines = 1 + 3 * np.exp(-0.5 * ((x % 0.13 - 0.065) / 0.01) ** 2)
    resolved = np.array([np.exp(-2 * x), np.exp(3 * x), breaks, lines])
    pixels = resolved.reshape(4, -1, 20).mean(axis=2)
    f_nu = np.vstack([np.repeat(pixels, 20, axis=1), resolved])
    f_lambda = f_nu * 3631e-23 * 2.99792458e18 / wavelength**2
    # sedpy puts a flat 3631 Jy at -0.019 in hipparcos_B, whose file has a stray first point.
    for name in set(library.names()) - {"hipparcos_B"}:
        curve = library.curve(name)
        ours = -2.5 * np.log10(pixels @ curve.weights(EDGES))
        of_pixels, of_resolved = np.reshape(theirs(name, wavelength, f_lambda), (2, 4))
        np.testing.assert_allclose(ours, of_pixels, atol=0.005, err_msg=name)
        if curve.width > 0.06 * curve.pivot:  # Narrower bands see structure within a pixel.
            np.testing.assert_allclose(ours, of_resolved, atol=0.005, err_msg=name)


@pytest.mark.parametrize("order", [1, -1])
def test_a_top_hat_has_its_analytic_pivot_width_and_weights(order):
    hat = FilterCurve("hat", [4000, 4000, 6000, 6000][::order], [0, 7, 7, 0])
    assert hat.width == pytest.approx(2000)
    assert hat.pivot == pytest.approx(np.sqrt((6000**2 - 4000**2) / 2 / np.log(1.5)))
    found = hat.weights(np.log([3000, 4500, 5000]))
    np.testing.assert_allclose(found, np.log([4500 / 4000, 5000 / 4500]) / np.log(1.5))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.floats(0.01, 1), min_size=3, max_size=12), st.floats(0.001, 0.5))
def test_weights_are_the_integral_of_the_curve_over_each_pixel(response, span):
    curve = FilterCurve("any", np.geomspace(5000, 5000 * (1 + span), len(response)), response)
    fine = np.linspace(*np.log(curve.wavelength[[0, -1]]), 20_001)
    running = cumulative_trapezoid(np.interp(np.exp(fine), curve.wavelength, curve.response), fine)
    wanted = np.diff(np.interp(EDGES, fine, np.append(0, running))) / running[-1]
    np.testing.assert_allclose(curve.weights(EDGES), wanted, atol=1e-6)


def test_names_ignore_case_and_give_the_instrument():
    names = ["SDSS_R0", "sdss2010-r", "jwst_f770w", "jwst_f444w", "euclid-vis", "bass_g"]
    curves = [resolve(name) for name in names]
    assert [c.instrument for c in curves] == [
        "SDSS",
        "SDSS",
        "MIRI",
        "NIRCam",
        "Euclid/VIS",
        "bass",
    ]
    assert curves[0].name == "sdss_r0"
    assert curves[0].pivot == pytest.approx(6175, abs=15)
    assert resolve({"name": "sdss_r0", "instrument": "x"}).instrument == "x"


def test_a_wrong_name_or_the_wrong_bands_filter_is_refused():
    with pytest.raises(ConfigError, match="Did you mean 'sdss_r0'"):
        resolve("sdss_r")
    with pytest.raises(InputError, match=r"sdss_z0.*a band named 'g'"):
        resolve("sdss_z0", band="g")
    assert resolve("uvot_w1", band="w1").pivot < 3000


@pytest.mark.parametrize(
    ("name", "instrument"),
    [("gHSC", "HSC"), ("hst/wfc3/IR/f160w.dat", "WFC3/IR"), ("IB427", "Suprime-Cam"), ("wide", "")],
)
def test_an_instrument_is_found_only_where_it_is_plain(name, instrument):
    assert find_instrument(name) == instrument


@pytest.mark.parametrize(
    "text",
    [
        rows(),
        rows("{},{}"),
        rows("{}, {},"),
        rows('"{}","{}"'),
        rows("\t{}\t{}\t"),
        rows("{};{}").replace(".", ","),
        rows("{}\t{}").replace(".", ","),
        rows("{} {}D+00  # measured"),
        rows("{} {}%", y=100),
        rows(y=100),
        rows(points=POINTS[::-1]),
        rows().replace("\n", "\r\n\r\n"),
        rows().replace("\n", "\r"),
        "\ufeff" + rows(),
        "2MASS-like band\n\nwavelength,response\n" + rows("{},{}") + ",\n",
        "# g.pb  HSC g band\n" + rows("  {}   {}"),
        "# central wavelength (nm): 475\n" + rows(),
        "# Wavelength(nm)  Throughput(0-1)\n" + rows(x=0.1),
        "wave_um T\n" + rows(x=1e-4),
        ("lambda (Å) T\n" + rows()).encode("latin-1"),
        ",wave,t\n" + "".join(f"{i},{a},{b}\n" for i, (a, b) in enumerate(POINTS)),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_curve(tmp_path, text):
    found = from_text(tmp_path, text)
    assert_same(found)
    assert found.instrument == "optical"


def test_stated_units_and_energy_responses_are_converted(tmp_path):
    assert_same(from_text(tmp_path, rows(x=1e-4), "g", unit="Microns"))
    per_energy = [(a, a * b) for a, b in POINTS]
    assert_same(from_text(tmp_path, rows(x=0.1, points=per_energy), unit="nm", response="Energy"))


def test_noise_under_zero_counts_as_zero(tmp_path):
    assert_same(from_text(tmp_path, rows(points=[(4000, -0.001), *POINTS[1:]])))


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (rows(x=0.1), {}, "Give the unit"),
        (rows(x=1e-4), {}, "Give the unit"),
        (rows(x=0.45), {}, "Angstrom or another unit"),
        (rows(x=0.45), {"band": "Ks"}, "a band named 'Ks'"),
        (rows(x=0.75), {"name": "irac_ch1.txt"}, "Angstrom or another unit"),
        (rows(), {"band": "g", "unit": "nm"}, "a band named 'g'"),
        (rows("{1} {0}"), {}, "swapped"),
        (rows(y=0), {}, "zero everywhere"),
        (rows(y=-1), {}, "cannot be negative"),
        (rows() + "5600 -99\n", {}, "-99 at 5600"),
        (rows(points=POINTS[1:3]), {}, "has 2"),
        (rows() + "5600 nan\n", {}, "line 6"),
        (rows() + "5600\n", {}, "line 6"),
        ("3900 0.O\n" + rows(), {}, "line 1"),
        ("wave,t\nn/a,0.1\n" + rows("{},{}"), {}, "line 2"),
        (rows("{},{}") + "#DIV/0!,0.1\n", {}, "line 6"),
        (rows("{0} {1} {1}"), {}, "3 columns"),
        (rows(points=[(1000, 1), (1e4, 1), (1e7, 1)]), {}, "too wide"),
        (rows(points=[(4000 + i % 20 * 50, i // 20) for i in range(40)]), {}, "start again"),
        ("", {}, "no rows"),
        (rows().encode("utf-16"), {}, "not plain text"),
        (rows(), {"number": 1}, "remove `number`"),
        (rows(), {"name": "FILTER.RES"}, "number = 1"),
    ],
)
def test_a_curve_that_makes_no_sense_is_refused_by_its_files_name(tmp_path, text, keys, message):
    with pytest.raises(InputError, match=message) as refusal:
        from_text(tmp_path, text, **keys)
    assert str(tmp_path) in str(refusal.value)


def test_a_missing_or_huge_file_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"none\.txt: cannot be read"):
        resolve("none.txt", tmp_path)
    monkeypatch.setattr(two_columns, "MAX_BYTES", 20)
    with pytest.raises(InputError, match="over the limit"):
        from_text(tmp_path, rows())


def test_filter_res_is_counted_from_one(tmp_path):
    text = "5 IRAC/tr1.dat 3.6micron\n" + rows("1 {} {}", x=7.5) + "\n 5 mine\n" + rows("9 {} {}")
    first, second = (from_text(tmp_path, text, name="FILTER.RES", number=n) for n in (1, 2))
    assert (first.name, first.instrument) == ("IRAC/tr1.dat", "IRAC")
    assert first.pivot == pytest.approx(7.5 * CLEAN.pivot)
    assert_same(second)
    for damaged, keys, message in [
        (text, {"number": 3}, "has 2 curves"),
        (text, {"number": 2, "band": "ch1"}, "Check the number"),
        (text[:-12], {"number": 2}, "ends within curve 2"),
        ("4" + text[1:], {"number": 2}, "line 6"),
    ]:
        with pytest.raises(InputError, match=message):
            from_text(tmp_path, damaged, name="FILTER.RES", **keys)


def test_curves_in_memory_resolve_and_their_specs_survive_json():
    in_nm = {"wavelength": (CLEAN.wavelength * units.AA).to("nm"), "throughput": CLEAN.response}
    assert_same(resolve(in_nm))
    spec = FilterSpec.parse(CLEAN)
    assert resolve(options.dump(spec)) == CLEAN


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (3, "expected a name"),
        ("", "give a name"),
        ({"flie": "a.txt"}, "Did you mean 'file'"),
        ({"file": "a", "number": 0}, "number = 0"),
        ({"file": "a", "unit": "Hz"}, "not a unit of wavelength"),
        ({"file": "a", "response": "flux"}, "'photon' or 'energy'"),
        ({"name": "sdss_r0", "unit": "nm"}, "its own unit"),
        ({"number": 2}, "needs the file"),
        ({"wavelength": [1, 2, 3]}, "both"),
    ],
)
def test_a_wrong_key_is_named(value, message):
    with pytest.raises(ConfigError, match=rf"^bands\.g\.filter: .*{message}"):
        FilterSpec.parse(value, "bands.g.filter")


def test_every_fields_filters_resolve(shared):
    counts = {}
    for path in (shared / "fields").glob("*/filters.toml"):
        bands = tomllib.loads(path.read_text())["bands"]
        specs = {band: keys["filter"] for band, keys in bands.items() if "filter" in keys}
        curves = {resolve(spec, path.parent, band) for band, spec in specs.items()}
        counts[path.parent.name] = len(curves)
    assert (counts["zfourge"], counts["cosmos2020"], counts["jwst"]) == (36, 28, 11)


def test_the_figure_has_a_panel_for_each_instrument():
    names = ("wise_w1", "sdss_r0", "sdss_g0")
    figure = draw_filters([resolve(name) for name in names])
    assert [axes.get_title() for axes in figure.axes] == ["SDSS", "WISE"]
    assert [text.get_text() for text in figure.axes[0].texts] == ["g0", "r0"]
    drawing.save(figure, io.BytesIO(), "png")

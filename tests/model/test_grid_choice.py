"""The default grid holds the P(z), and the user's own flags the sources that it cuts."""

import numpy as np
import pytest
from astropy.table import Table
from merging_helpers import bells, summary
from scipy.stats import norm

import photzplug
from photzplug import Flag, Gaussians, Grid, Histograms, Mixture, PDFs, Quantiles, Samples
from photzplug.data.raw import probability_above

MEAN, SIGMA = np.array([1.0, 8.0, 12.0]), np.array([0.1, 0.4, 0.8])
EDGES, LEVELS = np.linspace(0, 20, 401), np.linspace(0.001, 0.999, 300)
QUANTILES = norm.ppf(LEVELS, MEAN[:, None], SIGMA[:, None])
FORMS = [
    Gaussians(MEAN, SIGMA),
    Mixture(np.ones((3, 1)), np.log1p(MEAN)[:, None], (SIGMA / (1 + MEAN))[:, None], log1p=True),
    Samples(QUANTILES),
    Quantiles(LEVELS, QUANTILES),
    Histograms(EDGES, bells(MEAN, SIGMA, EDGES[1:] - 0.025)),
    PDFs.from_density(Grid(EDGES), bells(MEAN, SIGMA, EDGES)),
]
every_form = pytest.mark.parametrize("form", FORMS, ids=lambda form: type(form).__name__)
QUICK = {"fitting": {"folds": 2}, "estimators": {"mixture": {"n_members": 1}}}


@every_form
def test_the_probability_above_a_redshift(form):
    np.testing.assert_allclose(probability_above(form, 8.2), norm.sf(8.2, MEAN, SIGMA), atol=0.01)


@every_form
def test_the_grid_reaches_as_far_as_a_member(form, tmp_path):
    np.testing.assert_allclose(photzplug.merge([form]).columns["z_median"], MEAN, atol=0.02)
    photzplug.Job(tmp_path).convert(form)
    np.testing.assert_allclose(summary(tmp_path)["z_median"], MEAN, atol=0.02)


@every_form
def test_sources_that_the_users_grid_cuts_are_flagged(form, tmp_path):
    grid = {"z_max": 8.0}
    photzplug.Job(tmp_path).convert(form, grid)
    for flags in summary(tmp_path)["flags"], photzplug.merge([form], grid=grid).columns["flags"]:
        assert (flags & Flag.OFF_GRID > 0).tolist() == [False, True, True]


def test_a_failed_fit_does_not_stretch_the_grid():
    result = photzplug.merge([Gaussians([1.0, 229.0, 3.0], [0.1, 98.0, 50.0])])
    assert result.pdfs.grid == Grid.uniform()
    assert (result.columns["flags"] & Flag.OFF_GRID > 0).tolist() == [False, True, True]


def test_a_later_partition_may_reach_further(cli, tmp_path):
    for tile, z in ((1, 1.0), (2, 12.0)):
        (tmp_path / f"tile{tile}.csv").write_text(f"id,z_phot,z_phot_err\n{tile},{z},0.3\n")
    cli("convert", tmp_path / "tile*.csv", "-o", tmp_path / "out")
    assert summary(tmp_path / "out/parts/tile2")["z_median"] == pytest.approx(12, abs=0.01)


def test_any_partition_may_have_a_longer_grid(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for tile, z in enumerate([1.0, 1.0, 7.2]):
        pdfs = Gaussians([z], [0.3]).on(Grid.uniform(0, 12 if z > 6 else 6, 0.01))
        member = photzplug.InMemory(pdfs, [tile])
        photzplug.Job(tmp_path / str(tile)).convert(member, {"z_max": pdfs.grid.z[-1]})
        (tmp_path / f"{tile}/pz.hdf5").rename(tmp_path / f"in/tile{tile}.hdf5")
    cli("merge", tmp_path / "in", "-o", tmp_path / "out")
    assert summary(tmp_path / "out/parts/tile2")["z_median"] == pytest.approx(7.2, abs=0.01)


@pytest.mark.parametrize("command", ["convert", "merge", "merge --field"])
def test_a_later_partition_may_be_sharper(cli, tmp_path, command):
    z = np.random.default_rng(0).uniform(0.1, 2, 200)
    for folder in ("a", "b", "catalog"):
        (tmp_path / folder).mkdir()
        for tile, sigma in ((1, 0.1), (2, 0.001)):
            rows = {"id": 1000 * tile + np.arange(200)}
            own = {"z_phot": z + (folder == "b") * sigma / 10, "z_phot_err": np.full(200, sigma)}
            rows |= {"r": 20 + z, "e_r": z / 10} if folder == "catalog" else own
            Table(rows).write(tmp_path / folder / f"tile{tile}.csv")
    keys = 'catalog = "catalog"\nid = "id"\nbands.r = { mag = "r", err = "e_r" }'
    (tmp_path / "field.toml").write_text(keys)
    members = [tmp_path / "a", tmp_path / "b"][: 1 + (command != "convert")]
    options = ["--field", tmp_path / "field.toml", "--no-report"] if "field" in command else []
    cli(command.split()[0], *members, *options, "-o", tmp_path / "out")
    found = summary(tmp_path / "out/parts/tile2")
    assert np.median(found["z_u68"] - found["z_l68"]) < 0.003


def field(z):
    """One colour that gives the redshift away."""
    rng = np.random.default_rng(0)
    catalog = {"z": z, "i": rng.uniform(20, 22, len(z))}
    catalog["g"] = catalog["i"] + np.log1p(z) + rng.normal(0, 0.03, len(z))
    bands = {band: {"mag": band, "err": 0.02} for band in "gi"}
    return {"catalog": catalog, "z_spec": "z", "bands": bands}


def test_the_grid_reaches_as_far_as_the_spectra_and_flags_where_it_may_not():
    z = np.random.default_rng(1).uniform(0.1, 12, 300)
    keys = field(z) | QUICK
    found = photzplug.fit(keys).predict(keys["catalog"]).columns
    assert np.median(np.abs(found["z1_median"] - z)[z > 8]) < 0.6
    cut = photzplug.fit(keys, grid={"z_max": 5}).predict(keys["catalog"]).columns
    flagged = cut["flags"] & Flag.OFF_GRID > 0
    assert flagged[z > 5.5].all() and not flagged[z < 4].any()
    assert cut["p_outlier"][z > 7].min() > 0.9 > 0.1 > np.median(cut["p_outlier"][z < 4])


def test_a_models_grid_grows_for_another_catalogues_member():
    rng = np.random.default_rng(1)
    z = rng.uniform(0.1, 3, 100)
    member = Gaussians(z + rng.normal(0, 0.1, 100), np.full(100, 0.1))
    model = photzplug.fit(field(z), estimators={"mixture": False}, external={"run": member})
    result = model.predict(field(MEAN)["catalog"], {"run": FORMS[0]})
    np.testing.assert_allclose(result.columns["z_median"], MEAN, atol=0.2)


def test_the_grid_resolves_the_pz_of_narrow_bands():
    rng = np.random.default_rng(1)
    z = rng.uniform(0.1, 1.2, 500)
    sharp = Gaussians(z + 0.0004 * (1 + z) * rng.standard_normal(500), 0.0004 * (1 + z))
    keys = field(z) | {"estimators": {"mixture": False}, "fitting": {"folds": 2}}
    for result in photzplug.merge([sharp], keys), photzplug.merge([sharp]):
        found = result.columns
        scatter = 1.48 * np.median(np.abs(found["z1_median"] - z) / (1 + z))
        assert scatter == pytest.approx(0.0004, rel=0.2)
        assert np.mean((found["z_l68"] < z) & (z < found["z_u68"])) == pytest.approx(0.68, abs=0.07)


def test_the_grid_resolves_a_sharp_minority_unless_spectra_belie_it():
    rng = np.random.default_rng(1)
    z, sigma = rng.uniform(0.1, 1, 600), np.repeat([0.001, 0.1], [100, 500])
    honest = Gaussians(z + sigma * rng.standard_normal(600), sigma)
    keys = field(z) | {"estimators": {"mixture": False}, "fitting": {"folds": 2}}
    found = photzplug.merge([honest]).columns
    assert np.median((found["z_u68"] - found["z_l68"])[:100] / 2) == pytest.approx(0.001, rel=0.2)
    overconfident = Gaussians(z + 0.1 * rng.standard_normal(600), sigma)
    assert len(photzplug.fit(keys, external={"run": honest}).grid) > len(Grid.uniform())
    assert photzplug.fit(keys, external={"run": overconfident}).grid == Grid.uniform()
    nodes = Grid(np.arange(0, 2, 0.002))
    run = PDFs.from_ln_likelihood(nodes, -0.5 * ((nodes.z - z[:, None]) / sigma[:, None]) ** 2)
    assert photzplug.merge([run]).pdfs.grid == Grid.uniform()

"""The compact P(z): quantiles in place of the grid."""

import numpy as np
import pytest

import photzplug
from photzplug import Grid, InMemory, Job, Mixture


def both_ways(tmp_path, write):
    for pz in ("grid", "compact"):
        write(Job(tmp_path / pz, output={"pz": pz}))
    return [photzplug.read_result(tmp_path / pz).pdfs for pz in ("grid", "compact")]


def test_it_is_small_and_scores_the_same(demo_field, demo_model, tmp_path):
    catalog = demo_field.with_name("catalog.fits")
    full, compact = both_ways(tmp_path, lambda job: job.predict(demo_model, catalog))
    sizes = [(tmp_path / pz / "pz.hdf5").stat().st_size for pz in ("grid", "compact")]
    assert sizes[0] >= 8 * sizes[1]
    assert np.array_equal(full.present, compact.present)
    z = photzplug.open_table(demo_field.with_name("truth.fits")).read(["z_true"], 0, 600)["z_true"]
    before, after = (np.nanmean(pdfs.scores(z)["crps"]) for pdfs in (full, compact))
    assert after == pytest.approx(before, rel=0.002)


@pytest.fixture(scope="module")
def two_peaks():
    """Each row has a main peak and, well apart on either side, one with 1% to 45% of the mass."""
    rng = np.random.default_rng(0)
    share = np.geomspace(0.01, 0.45, 300)
    means = rng.permuted(rng.uniform([0.3, 2.0], [0.8, 5.0], (300, 2)), axis=1)
    sigmas = rng.uniform(0.01, 0.03, (300, 2)) * (1 + means)
    weights = np.column_stack([1 - share, share])
    weights[0] = 0
    return Mixture(weights, means, sigmas)


def test_secondary_peaks_are_kept(two_peaks, tmp_path):
    member = InMemory(two_peaks.on(Grid.uniform()))
    full, compact = both_ways(tmp_path, lambda job: job.convert(member))
    mean, reach, share = two_peaks.means[:, 1], 4 * two_peaks.sigmas[:, 1], two_peaks.weights[:, 1]
    kept = compact.probability(mean - reach, mean + reach)[1:] / share[1:]
    assert np.median(kept) > 0.95 and (abs(kept - 1) * share[1:]).max() < 0.017 and kept.min() > 0.6
    before, after = full.summarise(), compact.summarise()
    second = before["z2_area"] > 0.05
    assert second.sum() > 50
    np.testing.assert_allclose(after["z2_median"][second], before["z2_median"][second], atol=0.02)
    np.testing.assert_allclose(after["z2_area"][second], before["z2_area"][second], atol=0.04)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_qp_opens_it(two_peaks, tmp_path):
    qp = pytest.importorskip("qp")
    member = InMemory(two_peaks.on(Grid.uniform()), ids=np.arange(300) + 7)
    full, _ = both_ways(tmp_path, lambda job: job.convert(member))
    ensemble = qp.read(str(tmp_path / "compact" / "pz.hdf5"))
    assert np.array_equal(ensemble.ancil["id"], member.ids)
    levels = [0.16, 0.5, 0.999]
    found = ensemble.ppf(levels)
    assert (found[0] <= -98).all()
    assert np.median(abs(found - full.quantiles(levels))[1:], axis=0).max() < 0.005
    medians = full.quantiles([0.5])
    medians[0] = 1
    np.testing.assert_allclose(ensemble.cdf(medians)[1:], 0.5, atol=1e-3)

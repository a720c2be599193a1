import numpy as np
import pytest
from astropy.coordinates import SkyCoord

from photzplug.toolkit import SkyIndex, match_sky


@pytest.mark.parametrize("dec", [0, -60, 89.98])
def test_matches_agree_with_astropy_across_zero_hours(dec):
    ours, theirs = np.random.default_rng(0).uniform(-0.01, 0.01, (2, 2, 100)) + np.array(
        [[0], [dec]]
    )
    rows, apart, _ = SkyCoord(*ours, unit="deg").match_to_catalog_sky(SkyCoord(*theirs, unit="deg"))
    radius = np.median(apart.arcsec)
    near = apart.arcsec < radius
    found, separations = SkyIndex(theirs[0] % 360, theirs[1]).nearest(*ours, radius)
    assert (found == np.where(near, rows, -1)).all()
    assert separations[near] == pytest.approx(apart.arcsec[near], abs=1e-6)


def test_markers_match_nothing():
    ra, dec = np.ma.array([-999, np.nan, 5, 10], mask=[0, 0, 1, 0]), [-999, 0, 5, 10]
    assert match_sky(ra, dec, ra, dec, 1).tolist() == [-1, -1, -1, 3]
    assert match_sky(ra, dec, [], [], 1).tolist() == [-1] * 4

"""A join by id or by row order must agree with the sky positions of both sides."""

import numpy as np
import pytest
from astropy.table import Table
from catalog_helpers import read

import photzplug
from photzplug import InputError, Job

N = 200
RNG = np.random.default_rng(0)
SKY = {"id": np.arange(N) + 500, "ra": RNG.uniform(-1, 1, N) % 360, "dec": RNG.uniform(0, 1, N)}
Z = RNG.uniform(0.1, 2, N)
ORDER = RNG.permutation(N)
MOVED = {name: SKY[name][ORDER] for name in ("ra", "dec")}


def joined_z(**changes):
    spectra = {"catalog": SKY | {"z": Z} | changes, "column": "z", "id": "id"}
    return read(SKY, id="id", z_spec=spectra).z_spec


def gaussians(path, rows=slice(None), **changes):
    Table(SKY | {"z_phot": Z + 0.03 * np.sin(ORDER), "z_err": Z * 0 + 0.1} | changes)[rows].write(
        path
    )
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {"dec": SKY["dec"] + np.where(np.arange(N) < 10, 40, 3) / 3600},
        {"ra": SKY["ra"].round(2), "dec": SKY["dec"].round(2)},
        {"ra": (SKY["ra"] + 180) % 360 - 180},
        {name: np.where(Z < 1, 0, SKY[name]) for name in ("ra", "dec")},
    ],
    ids=["radio", "rounded", "negative", "blank"],
)
def test_rough_positions_do_not_contradict_a_join(changes):
    np.testing.assert_array_equal(joined_z(**changes), Z)


@pytest.mark.parametrize("n_wrong", [6, N])
def test_spectra_under_other_ids_are_refused(n_wrong):
    ids = np.r_[np.roll(SKY["id"][:n_wrong], 1), SKY["id"][n_wrong:]]
    with pytest.raises(InputError, match=f"by id.*disagree: {n_wrong} of {N} pairs"):
        joined_z(id=ids)


def test_members_are_checked_against_each_other(tmp_path):
    first = gaussians(tmp_path / "a.csv", ORDER[:150])
    assert len(photzplug.merge([first, gaussians(tmp_path / "b.fits", slice(20, N))]).pdfs) > 180
    with pytest.raises(InputError, match="sky positions disagree"):
        photzplug.merge([first, gaussians(tmp_path / "c.fits", **MOVED)])


def test_evaluate_checks_the_truth_against_the_file_and_the_field(tmp_path):
    truth, field = SKY | {"z_spec": Z}, {"catalog": SKY | MOVED, "id": "id"}
    file = gaussians(tmp_path / "a.csv", ORDER)
    assert len(photzplug.evaluate([file], truth).sources) == N
    for arguments in ({"truth": truth | MOVED}, {"truth": truth, "field": field}):
        with pytest.raises(InputError, match="sky positions disagree"):
            photzplug.evaluate([file], **arguments)


def test_our_own_outputs_without_ids_are_checked_by_their_summaries(tmp_path):
    from in_memory import SETTINGS

    from photzplug.demo import simulate

    catalog = Table(simulate(300).catalog)
    settings = {key: value for key, value in SETTINGS.items() if key != "id"}
    settings["estimators"] = {"mixture": {"n_steps": 20, "n_members": 1}}
    model = photzplug.fit(settings, catalog=catalog, workers=1)
    Job(tmp_path / "a", workers=1).predict(model, catalog)
    Job(tmp_path / "b", workers=1).predict(model, catalog[::-1])
    with pytest.raises(InputError, match=r"by row order.*disagree"):
        photzplug.merge([tmp_path / "a", tmp_path / "b"])
    with pytest.raises(InputError, match=r"by row order.*disagree"):
        photzplug.evaluate([tmp_path / "b"], catalog["ra", "dec", "z_spec"])

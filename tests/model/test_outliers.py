"""p_outlier: its definition, its calibration, and that no row's own spectrum goes into it."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import photzplug
from photzplug import Gaussians, Grid, Result
from photzplug.fitting.outliers import calibrate_outliers
from photzplug.metrics.validation import Scores
from photzplug.model.chain import Chain
from photzplug.model.outliers import OutlierCalibration, outlier_mass


def test_the_mass_is_that_of_true_redshifts_which_would_make_an_outlier():
    pdfs = Gaussians(np.array([2.0, np.nan]), np.array([0.4, 0.4])).on(Grid.uniform())
    # 2 - z = 0.2 (1 + z) at z = 1.5, and z - 2 = 0.2 (1 + z) at z = 2.75.
    expected = norm.cdf(1.5, 2, 0.4) + norm.sf(2.75, 2, 0.4)
    found = OutlierCalibration().apply(outlier_mass(pdfs, np.array([2.0, np.nan])), 0)
    assert found == pytest.approx([expected, np.nan], abs=3e-3, nan_ok=True)


def test_many_spectra_undo_a_miscalibration_and_a_few_change_little():
    rng = np.random.default_rng(0)
    true = rng.beta(0.6, 6, 40_000).clip(0.02, 0.9)
    claimed, wrong = expit(1.4 * logit(true) - 0.5), rng.random(len(true)) < true
    found = OutlierCalibration.fit(claimed, wrong).apply(claimed, 0)
    assert found == pytest.approx(true, rel=0.15, abs=0.01)
    few = OutlierCalibration.fit(np.full(5, 0.03), np.zeros(5, bool))
    assert few.apply(np.array([0.03]), 0) == pytest.approx(0.03, rel=0.2)
    assert OutlierCalibration.fit(np.empty(0), np.empty(0, bool)) == OutlierCalibration()


def calibrated(z_spec, consensus="hybrid"):
    """The held-out values of sources at z = 1 in two folds. The last lies outside the training."""
    ones, flags = np.ones(len(z_spec)), np.zeros(len(z_spec), int)
    flags[-1] = photzplug.Flag.OUTSIDE_TRAINING
    rows = {"outlier_mass": 0.1 * ones, "z1_median": ones, "z_median": ones}
    methods, sources = (
        [Scores(consensus, "consensus", None, rows, {})],
        SimpleNamespace(z_spec=z_spec),
    )
    fit = SimpleNamespace(chains={fold: Chain() for fold in (-1, 0, 1)})
    validation = SimpleNamespace(methods=methods, sources=sources, flags=flags)
    calibrate_outliers(fit, validation, np.arange(len(z_spec)) % 2)
    return rows["p_outlier"]


def test_trained_members_alone_are_doubted_outside_a_small_training_set():
    def raised(n_spectra, consensus):
        chances = calibrated(np.ones(n_spectra), consensus)
        return chances[-1] / chances[-3]

    assert raised(60, "trained") > 2
    assert 1 < raised(6000, "trained") < 1.1
    assert raised(60, "hybrid") == 1


def test_a_folds_spectra_do_not_change_its_own_values():
    folds = np.arange(200) % 2
    before, after = calibrated(np.ones(200)), calibrated(np.where(folds == 0, 3.0, 1.0))
    assert (after[folds == 0] == before[folds == 0]).all()
    assert (after[folds == 1] > 0.8).all() and (before < 0.05).all()


def test_a_saved_model_gives_training_rows_their_held_out_values(demo_model, demo_field, tmp_path):
    demo_model.save(tmp_path / "model.hdf5")
    result = photzplug.load(tmp_path / "model.hdf5").predict(demo_field.with_name("catalog.fits"))
    scored = demo_model.validation
    by_id = dict(zip(result.ids, result.columns["p_outlier"], strict=True))
    held_out = scored.methods[0].rows["p_outlier"]
    assert [by_id[one] for one in scored.sources.ids] == pytest.approx(held_out, abs=2e-3)
    assert demo_model.final_chain.outliers["hybrid"] != OutlierCalibration()


def test_with_no_spectra_it_comes_from_the_pz():
    pdfs = Gaussians(np.array([1.0, 2.0]), np.array([0.02, 0.6])).on(Grid.uniform())
    merged: Result = photzplug.merge({"one": photzplug.InMemory(pdfs)})
    masses = outlier_mass(merged.pdfs, merged.columns["z1_median"])
    assert merged.columns["p_outlier"] == pytest.approx(masses, abs=4e-3)
    assert merged.columns["p_outlier"].min() > 0.002
    assert masses[0] < 0.05 and masses[1] > 0.2


def test_a_released_model_gains_no_column():
    released = Path(__file__).parents[1] / "fixtures" / "model1-output1" / "output"
    assert "p_outlier" not in photzplug.load(released).extra_columns

"""Masked cells are absent in every form of P(z), and no row upsets a kernel."""

import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked
from hypothesis import given
from hypothesis import strategies as st

from photzplug import Gaussians, Grid, Histograms, Mixture, PDFs, Quantiles, Samples

GRID = Grid(np.linspace(0, 4, 81))


def with_pandas(values, mask):
    frame = pd.DataFrame(values).astype("Float64").mask(pd.DataFrame(mask))
    return frame[0] if values.ndim == 1 else frame


KINDS = {
    "numpy": lambda values, mask: np.ma.array(values, mask=mask),
    "MaskedColumn": lambda values, mask: MaskedColumn(values, mask=mask),
    "Masked": Masked,
    "pandas": with_pandas,
    "pandas array": lambda values, mask: with_pandas(values, mask).values,
    "list": lambda values, mask: list(np.ma.array(values, mask=mask)),
}


@pytest.fixture(params=KINDS.values(), ids=KINDS)
def hide(request):
    """Makes two equal rows, and masks the second."""

    def two_rows(row):
        values = np.array([row, row], float)
        mask = np.zeros(values.shape, bool)
        mask[1] = True
        return request.param(values, mask)

    return two_rows


def test_a_masked_row_is_absent(hide):
    ones = np.ones((2, 1))
    for form in (
        Gaussians(hide(1), [0.1, 0.1]),
        Gaussians([1, 1], hide(0.1)),
        Mixture(hide([1]), ones, 0.1 * ones),
        Samples(hide([0.9, 1, 1.1])),
        Histograms([0.5, 1, 1.5], hide([1, 1])),
        Quantiles([0, 0.5, 1], hide([0.5, 1, 1.5])),
        PDFs.from_density(GRID, hide(GRID.z < 2.01)),
        PDFs.from_ln_likelihood(GRID, hide(-50 * (GRID.z - 1) ** 2)),
    ):
        pdfs = form.on(GRID)
        assert pdfs.present.tolist() == [True, False]
        assert pdfs.summarise()["z_median"][0] == pytest.approx(1, abs=0.03)


def test_a_masked_argument_gives_no_number(hide):
    pdfs = Gaussians([1, 1], [0.2, 0.2]).on(GRID)
    found = [pdfs.density_at(hide(1)), pdfs.credible_levels(hide(1)), pdfs.probability(0, hide(1))]
    for values in (*found, *pdfs.scores(hide(1)).values()):
        assert np.isnan(values).tolist() == [False, True]
    np.testing.assert_allclose(pdfs.stack(hide(1)), pdfs.values[0])


@given(st.integers(0, 80), st.integers(1, 81), st.sampled_from([np.nan, np.inf, -np.inf, -1e-3]))
def test_a_row_that_is_no_density_gives_nan(start, length, value):
    pdfs = PDFs.from_density(GRID, np.ones((2, len(GRID))))
    pdfs.values[0, start : start + length] = value
    for values in (pdfs.quantiles(0.5)[:, 0], pdfs.density_at(1), *pdfs.scores(1).values()):
        assert np.isnan(values).tolist() == [True, False]
    summary = pdfs.summarise()
    assert np.isnan([column[0] for column in summary.values()]).all()
    assert summary["z_median"][1] == pytest.approx(2)


ANY = st.floats(width=32) | st.sampled_from([np.nan, np.inf, 0.0, 1.0, 3e38, 1e-44])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.lists(ANY, min_size=3, max_size=3), ANY)
def test_any_numbers_give_a_density_or_an_absent_row(row, other):
    row, size = np.array([row]), np.abs([row])
    for form in (
        Mixture(size, row, size[:, ::-1]),
        Samples(row),
        Histograms([0, 1, 2, 3], size),
        Quantiles([0.1, 0.5, 0.9], np.sort(row)),
        PDFs.from_density(GRID, np.tile(size, 27)).temper(other),
        PDFs.from_ln_likelihood(GRID, np.tile(row, 27)),
    ):
        pdfs = form.on(GRID)
        assert pdfs.values @ GRID.weights == pytest.approx(1.0 * pdfs.present, abs=1e-3)
        assert np.isfinite(pdfs.summarise()["z_median"]) == pdfs.present
        assert not pdfs.scores(other)["pit"] > 1

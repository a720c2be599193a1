"""The intergalactic medium, against another code's values and a direct integration."""

import numpy as np
import pytest
from astropy import constants, units
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad

from photzplug.plugins.sed import igm

WAVELENGTHS = [700, 850, 905, 960, 1000, 1100, 1200]
# The model of Inoue et al. (2014) as bagpipes 1.3.6 computes it, with rounder coefficients.
BAGPIPES = {
    0.5: [0.8102, 0.8968, 0.9468, 0.9683, 0.9707, 0.9756, 0.9730],
    1.5: [0.5863, 0.7728, 0.8860, 0.9374, 0.9423, 0.9521, 0.9347],
    2.5: [0.2783, 0.5008, 0.7097, 0.8272, 0.8332, 0.8443, 0.7918],
    4.0: [0.0155, 0.0943, 0.2983, 0.4939, 0.5067, 0.5315, 0.4182],
    5.0: [0.0004, 0.0115, 0.0945, 0.2472, 0.2582, 0.2895, 0.1603],
}


def test_the_forest_and_continuum_are_inoues():
    found = igm.transmission(WAVELENGTHS, list(BAGPIPES))
    np.testing.assert_allclose(found, list(BAGPIPES.values()), atol=0.004)


def test_it_agrees_with_eazy_py_at_redshift_three():
    eazy = [0.3354, 0.5463, 0.7421, 0.7419, 0.7918, 0.7579, 0.7214, 0.6823, 1]
    np.testing.assert_allclose(igm.transmission(np.arange(850, 1251, 50), 3)[0], eazy, rtol=0.003)


@pytest.mark.parametrize("z", [6.5, 8, 13, 20])
@pytest.mark.parametrize("wavelength", [1220, 1250, 1400])
def test_the_damping_wing_is_the_cross_section_summed_along_the_path(z, wavelength):
    cosmology = FlatLambdaCDM(70, 0.3, Ob0=0.045)
    hydrogen = (0.75 * cosmology.Ob0 * cosmology.critical_density0 / constants.m_p).cgs.value
    hubble_length = cosmology.hubble_distance.to_value(units.cm)
    line, decay = 1215.67e-8, 6.265e8
    resonance = 2 * np.pi * constants.c.cgs.value / line

    def per_redshift(at):
        x = 1215.67 / wavelength * (1 + at) / (1 + z)
        rayleigh = 3 * line**2 * decay**2 / (8 * np.pi) * x**4 / (resonance * (x - 1)) ** 2
        return rayleigh * hydrogen * (1 + at) ** 2 * hubble_length / cosmology.efunc(at)

    bubble = (1 + z) * np.exp(-1e-3) - 1
    depth = igm.neutral_fraction(z) * quad(per_redshift, 5.3, bubble)[0]
    assert -np.log(igm.transmission(wavelength, z)[0, 0]) == pytest.approx(depth, rel=0.05)


def test_reionisation_is_half_done_at_plancks_redshift():
    assert igm.neutral_fraction([0, 5.3, 7.7, 20]) == pytest.approx([0, 0, 0.5, 1])


def test_nothing_is_absorbed_nearby_or_redward_of_the_line_after_reionisation():
    assert (igm.transmission([500, 900, 1100, 1216], 0) == 1).all()
    assert (igm.transmission([1216, 1300, 4e5], [1, 5]) == 1).all()


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(0, 20))
def test_transmission_is_a_share_that_falls_smoothly_with_redshift(z):
    near, far = igm.transmission(np.geomspace(915, 4e5, 300), [z + 0.35, z + 0.351])
    assert ((far >= 0) & (far <= near + 1e-9) & (near <= 1)).all()
    assert (near - far).max() < 0.002

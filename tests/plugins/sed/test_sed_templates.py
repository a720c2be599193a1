"""A template is not read in a unit that its file speaks against."""

import numpy as np
import pytest

from photzplug import InputError
from photzplug.plugins.sed.templates import with_templates

ANGSTROM = np.geomspace(91, 1e6, 400)
F_NU = (ANGSTROM / 5500) ** 0.7


def slope(model, path, per_wavelength, unit=None):
    population = with_templates(model.projection.population, [path], per_wavelength, unit)
    optical = abs(population.ln_wavelength - np.log(5500)) < 1
    return np.polyfit(population.ln_wavelength[optical], population.ln_sed[-1, optical], 1)[0]


@pytest.mark.parametrize(
    ("header", "per_wavelength"),
    [
        ("wave Fnu", False),
        ("lambda/A flux(mJy)", False),
        ("Wavelength (A), L [erg/s/Hz]", False),
        ("wave flam", True),
        ("lambda flux [erg/s/cm2/A]", True),
    ],
)
def test_the_header_must_agree_on_the_kind_of_flux(sed_model, tmp_path, header, per_wavelength):
    flux = F_NU / ANGSTROM**2 if per_wavelength else F_NU
    np.savetxt(path := tmp_path / "agn.txt", np.c_[ANGSTROM, flux], header=header)
    assert slope(sed_model, path, per_wavelength) == pytest.approx(0.7, abs=0.01)
    with pytest.raises(InputError, match="template_flux"):
        slope(sed_model, path, not per_wavelength)


def test_nanometres_that_reach_the_infrared_are_not_taken_for_angstrom(sed_model, tmp_path):
    np.savetxt(path := tmp_path / "agn.txt", np.c_[ANGSTROM / 10, F_NU])
    assert slope(sed_model, path, False, "nm") == pytest.approx(0.7, abs=0.01)
    with pytest.raises(InputError, match="template_unit"):
        slope(sed_model, path, False)

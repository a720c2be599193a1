"""The SED of a star: a blackbody with spectral features, bent to the colours of its type."""

import re
from functools import cache

import numpy as np
from astropy.io import ascii, votable
from scipy.ndimage import gaussian_filter1d
from sedpy import observate, reference_spectra

from .installed import package_folder
from .spectra import LN_WAVELENGTH, VISUAL, WAVELENGTH, blackbody, from_f_lambda, visual_flux

# Each band in sedpy's name, as a sum of the colours that lead to it from Ks.
_BANDS = {
    "bessell_U": {"V-Ks": 1, "B-V": 1, "U-B": 1},
    "bessell_B": {"V-Ks": 1, "B-V": 1},
    "bessell_V": {"V-Ks": 1},
    "bessell_R": {"V-Ks": 1, "V-Rc": -1},
    "bessell_I": {"V-Ks": 1, "V-Ic": -1},
    "twomass_J": {"H-Ks": 1, "J-H": 1},
    "twomass_H": {"H-Ks": 1},
    "twomass_Ks": {},
    "wise_w1": {"Ks-W1": -1},
    "wise_w2": {"Ks-W1": -1, "W1-W2": -1},
    "wise_w3": {"Ks-W1": -1, "W1-W3": -1},
}
# Round numbers by temperature, for the coolest types, where the table has none.
_COOL_COLOURS = {
    "Ks-W1": ((700, 0.5), (1050, 0.4), (1260, 0.75), (1590, 0.65), (2250, 0.33), (3030, 0.18)),
    "W1-W3": ((700, 3.9), (1050, 2.7), (1260, 1.5), (1590, 0.9), (2250, 0.7), (3030, 0.35)),
}
_MAGNITUDES_PER_LN = 2.5 / np.log(10)


def dwarf_property(name: str, temperature: float) -> float:
    """A column of the dwarf sequence of Pecaut & Mamajek (2013), or NaN under its coolest entry."""
    table = _dwarf_sequence()
    known = sorted(zip(table["Teff"], table[name], strict=True))
    points = [*_COOL_COLOURS.get(name, ()), *(pair for pair in known if np.isfinite(pair[1]))]
    temperatures, values = np.transpose(points)
    return float(np.interp(temperature, temperatures, values, left=np.nan))


def dwarf(temperature: float, iron: float = 0.0) -> tuple[np.ndarray, float]:
    """A main-sequence star or brown dwarf.

    Args:
        temperature: Effective, in K, from 700 up.
        iron: [Fe/H]. Metal-poor stars absorb less blue light, and are fainter at the same colour by
            -1.11 [Fe/H] - 0.18 [Fe/H]^2 magnitudes (Ivezic et al. 2008).

    Returns:
        Its f_nu, 1 at 5500 Angstrom, and its absolute AB magnitude there.
    """
    colours = {
        band: sum(sign * dwarf_property(colour, temperature) for colour, sign in path.items())
        for band, path in _BANDS.items()
    }
    m_ks = dwarf_property("M_Ks", temperature) - 1.11 * iron - 0.18 * iron**2
    magnitudes = {band: m_ks + colour for band, colour in colours.items() if np.isfinite(colour)}
    sed = _bent_to(_rough_dwarf(temperature), magnitudes)
    blanketing = np.interp(WAVELENGTH, [2000, 3000, 3700, 4400, 5500], [1.5, 0.7, 0.42, 0.13, 0])
    strength = np.interp(temperature, [3300, 4200, 5200, 6500, 8000], [0, 0.6, 1.4, 0.55, 0])
    sed *= np.exp(blanketing * strength * (1 - 10 ** (0.55 * iron)))
    return sed / visual_flux(sed), float(-2.5 * np.log10(visual_flux(sed)))


def white_dwarf(temperature: float, hydrogen: bool) -> tuple[np.ndarray, float]:
    """A white dwarf of 0.0125 solar radii: a blackbody, with a Balmer jump if it has hydrogen.

    Returns:
        Its f_nu, 1 at 5500 Angstrom, and its absolute AB magnitude there.
    """
    jump = np.interp(temperature, [6000, 9000, 12500, 20000, 40000], [0, 0.2, 0.5, 0.35, 0.08])
    features = gaussian_filter1d(_features("vega", 9600), 2) * (WAVELENGTH > 3000)
    sed = blackbody(temperature, VISUAL) * np.exp(hydrogen * jump * features)
    # The Sun has M = 4.80 at 5500 Angstrom, where h c / k lambda is 26160 K.
    over_sun = 0.0125**2 * np.expm1(26160 / 5772) / np.expm1(26160 / temperature)
    return sed / visual_flux(sed), float(4.80 - 2.5 * np.log10(over_sun))


def _rough_dwarf(temperature: float) -> np.ndarray:
    """The features that fall between bands: hydrogen's from Vega, and metals' from the Sun."""
    hydrogen = np.interp(temperature, [5772, 8000, 10000, 30000], [0, 1, 1, 0.2])
    metals = np.interp(temperature, [3000, 4500, 5772, 8000], [1, 1.5, 1, 0])
    ln_features = hydrogen * _features("vega", 9600) + metals * _features("solar", 5772)
    ln_features += np.interp(temperature, [3200, 4300], [1, 0]) * _molecules(temperature)
    return blackbody(max(temperature, 1500), VISUAL) * np.exp(ln_features)


@cache
def _features(star: str, temperature: float) -> np.ndarray:
    """ln of a reference spectrum over its blackbody: 0 in the visual, and held in the far UV."""
    table = getattr(reference_spectra, star)
    spectrum = from_f_lambda(*table[np.isfinite(table[:, 1])].T)
    ratio = spectrum / visual_flux(spectrum) / blackbody(temperature, VISUAL)
    used = (WAVELENGTH > 1300) & (WAVELENGTH < 25000)
    return np.interp(LN_WAVELENGTH, LN_WAVELENGTH[used], np.log(ratio[used]))


def _molecules(temperature: float) -> np.ndarray:
    """ln of the mean of SpeX spectra near this temperature, over a blackbody.

    The blue end of a brown dwarf's spectrum is mostly noise, so potassium's wing is a ramp there.
    Beyond the red end, water at 2.7 micron and methane at 3.3 micron are Gaussian troughs.
    """
    temperatures, ln_spectra = _spex_spectra()
    nearest = min(temperature, temperatures.max())
    weights = np.exp(-0.5 * (np.log(temperatures / nearest) / 0.07) ** 2)
    bluest = np.interp(temperature, [1300, 2000], [8400, 6700])
    used = (bluest < WAVELENGTH) & (WAVELENGTH < 24500)
    ratio = weights @ ln_spectra / weights.sum() - np.log(blackbody(max(nearest, 1500), VISUAL))
    features = np.interp(LN_WAVELENGTH, LN_WAVELENGTH[used], ratio[used] - ratio[used].mean())
    potassium = np.interp(temperature, [1300, 2000], [1.2, 0])
    features -= potassium * np.interp(WAVELENGTH, [7700, 8400], [1, 0])
    for centre, width, depths in ((2.7e4, 0.06, [1.5, 0.7, 0.2]), (3.3e4, 0.05, [2.5, 0.4, 0])):
        trough = np.exp(-0.5 * (np.log(WAVELENGTH / centre) / width) ** 2)
        features -= np.interp(temperature, [900, 1400, 2500], depths) * trough
    return features


def _bent_to(sed: np.ndarray, vega_magnitudes: dict[str, float]) -> np.ndarray:
    """The SED times a power law between each pair of bands, such that it has these magnitudes."""
    bands = observate.load_filters(list(vega_magnitudes))
    knots = np.log([band.wave_pivot for band in bands])
    weights = np.array([np.interp(WAVELENGTH, b.wavelength, b.transmission, 0, 0) for b in bands])
    weights /= weights.sum(axis=1, keepdims=True)
    wanted = np.array(list(vega_magnitudes.values())) - [band.ab_to_vega for band in bands]
    for _ in range(8):
        shortfall = -wanted / _MAGNITUDES_PER_LN - np.log(weights @ sed)
        sed = sed * np.exp(np.interp(LN_WAVELENGTH, knots, shortfall))
    return sed


@cache
def _dwarf_sequence() -> dict[str, np.ndarray]:
    """Mamajek's table as sedkit ships it. Runs of dots mark the gaps."""
    text = (package_folder("sedkit") / "data" / "dwarf_sequence.txt").read_text()
    rows = re.findall(r"^(?:SpT|[OBAFGKMLTY][\d.]+V) .*(?= \S+$)", text, re.MULTILINE)
    gaps = [("." * length, "nan") for length in range(2, 7)]
    table = ascii.read(rows, format="basic", guess=False, fill_values=gaps)
    used = {"Teff", "M_Ks"}.union(*_BANDS.values())
    return {"SpT": np.array(table["SpT"])} | {
        name: np.ma.filled(table[name].astype(float), np.nan) for name in used
    }


@cache
def _spex_spectra() -> tuple[np.ndarray, np.ndarray]:
    """The temperatures and ln(f_nu) of the M4 to T8 dwarfs from the SpeX Prism Library."""
    sequence = _dwarf_sequence()
    temperature_of = dict(zip(sequence["SpT"], sequence["Teff"], strict=True))
    folder = package_folder("sedkit") / "data" / "models" / "atmospheric" / "spexprismlibrary"
    temperatures, ln_spectra = [], []
    for path in sorted(folder.glob("*.xml")):
        table = votable.parse_single_table(path)
        spectral_type = re.findall(r"[MLT]\d", table.get_field_by_id_or_name("spty").value)[-1]
        wavelength, flux = (np.ma.filled(table.array[name], 0) for name in ("WAVELENGTH", "FLUX"))
        spectrum = from_f_lambda(wavelength, flux)
        noisy = spectrum < 0.02 * spectrum.max()
        spectrum = np.where(noisy, gaussian_filter1d(spectrum, 4), spectrum)
        temperatures.append(temperature_of[f"{spectral_type}V"])
        ln_spectra.append(np.log(np.maximum(spectrum / spectrum.max(), 2e-3)))
    return np.array(temperatures), np.array(ln_spectra)

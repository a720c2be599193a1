"""The kinds of star in the model, and how many there are of each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .spectra import windows
from .star_counts import Profile, counts, halo, thick_disc, thin_disc
from .stellar_spectra import dwarf, white_dwarf

# Round numbers for the census near the Sun: temperature in K, and dwarfs per pc^3 per unit ln(T).
_CENSUS = (
    (700, 0.008), (1050, 0.006), (1300, 0.007), (2000, 0.006), (2500, 0.02), (2900, 0.12),
    (3200, 0.26), (3600, 0.12), (4000, 0.04), (5000, 0.035), (5900, 0.04), (6500, 0.016),
    (7500, 0.002), (10000, 0.0004), (20000, 0.00001),
)  # fmt: skip
# Temperatures about 0.1 magnitude apart in colour.
_THIN_DISC = (
    700, 840, 960, 1050, 1130, 1200, 1260, 1350, 1490, 1650, 1830, 2050, 2250, 2400, 2520, 2650,
    2800, 2930, 3030, 3120, 3200, 3300, 3410, 3530, 3680, 3850, 4050, 4300, 4550, 4800, 5100, 5400,
    5750, 6100, 6600, 7300, 8300, 10000, 14000, 20000,
)  # fmt: skip
_THICK_DISC = (3850, 4100, 4400, 4750, 5100, 5450, 5800, 6200)
_HALO = (3850, 4100, 4400, 4750, 5100, 5450, 5800, 6150, 6500)
_WHITE_DWARFS = (4000, 5000, 6000, 7200, 8700, 10500, 13000, 17000, 24000, 40000)
_WHITE_DWARF_DENSITY = 0.0045  # per pc^3
_EVERYWHERE: list[Profile] = [thin_disc, thick_disc, halo]


@dataclass(frozen=True)
class Star:
    """One kind of star.

    Attributes:
        name: What it is, for people.
        sed: f_nu, 1 at 5500 Angstrom.
        counts: The number per square degree and magnitude, by AB magnitude at 8000 Angstrom.
    """

    name: str
    sed: np.ndarray
    counts: np.ndarray


def all_stars() -> list[Star]:
    """Dwarfs from B to T, metal-poor stars, white dwarfs, and white dwarfs with companions."""
    return [*_dwarfs(), *_blue_halo_stars(), *_white_dwarfs()]


def _dwarfs() -> Iterator[Star]:
    for kind, temperatures, iron, profile in (
        ("dwarf", _THIN_DISC, 0.0, thin_disc),
        ("thick-disc dwarf", _THICK_DISC, -0.7, thick_disc),
        ("halo subdwarf", _HALO, -1.5, halo),
    ):
        densities = np.interp(temperatures, *np.transpose(_CENSUS))
        densities *= np.gradient(np.log(temperatures))
        for temperature, density in zip(temperatures, densities, strict=True):
            # One SED serves each cool type, whose colours depend on metals in ways we do not model.
            profiles: list[Profile] = _EVERYWHERE if temperature < _HALO[0] else [profile]
            yield _star(f"{kind} {temperature} K", *dwarf(temperature, iron), density, profiles)


def _blue_halo_stars() -> Iterator[Star]:
    """Stars above the turn-off, which look much like quasars near z = 2.7."""
    for kind, temperature, magnitude, density in (
        ("blue straggler", 7300, 2.8, 1e-4),
        ("horizontal branch", 8300, 0.6, 2e-5),
        ("horizontal branch", 10000, 0.9, 1e-5),
        ("hot subdwarf", 28000, 4.2, 1e-5),
    ):
        sed, _ = dwarf(temperature, -1.5)
        yield _star(f"{kind} {temperature} K", sed, magnitude, density, [thick_disc, halo])


def _white_dwarfs() -> Iterator[Star]:
    # Mestel's (1952) cooling age goes as T^-2.8. A shallower law allows for the Galaxy's age.
    shares = np.gradient(np.log(_WHITE_DWARFS)) * np.maximum(_WHITE_DWARFS, 5500) ** -2.5
    densities = _WHITE_DWARF_DENSITY * shares / shares.sum()
    for temperature, density in zip(_WHITE_DWARFS, densities, strict=True):
        name = f"white dwarf {temperature} K"
        sed, magnitude = white_dwarf(temperature, hydrogen=True)
        yield _star(name, sed, magnitude, 0.8 * density, _EVERYWHERE)
        if temperature > 8000:
            yield _star(
                f"helium {name}", *white_dwarf(temperature, False), density / 5, _EVERYWHERE
            )
        if temperature in (10500, 17000):
            for cool in (3030, 3300):
                companion, its_magnitude = dwarf(cool)
                ratio = 10 ** (0.4 * (magnitude - its_magnitude))
                pair = (
                    (sed + ratio * companion) / (1 + ratio),
                    magnitude - 2.5 * np.log10(1 + ratio),
                )
                yield _star(f"{name} with dwarf {cool} K", *pair, density / 10, _EVERYWHERE)


def _star(
    name: str, sed: np.ndarray, visual_magnitude: float, density: float, profiles: list[Profile]
) -> Star:
    magnitude = visual_magnitude - 2.5 * np.log10(sed @ windows(8000.0, 0.05))
    return Star(name, sed, counts(magnitude, density, profiles))

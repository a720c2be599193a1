"""Draws the mock population and writes its statistics: python -m tools.population."""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from . import star_counts
from .compression import Component, compress
from .luminosity_functions import ABSOLUTE_MAGNITUDES, U
from .sampling import galaxy_samples, nucleus_sample
from .spectra import LN_WAVELENGTH, windows
from .stars import all_stars

SHIPPED = Path(__file__).parents[2] / "plugins" / "sed" / "data" / "mock.npz"
_KINDS = ("galaxy", "quasar", "obscured AGN")
_LEAST_STAR_FLUX = 1e-8  # Of that at 5500 Angstrom.
_LEAST_STAR_COUNT = 1e-9  # Per square degree and magnitude.


def build(components: tuple[int, int, int], draws: int, seed: int) -> dict[str, np.ndarray]:
    """The arrays of a population file, which docs/sed-population.md lists.

    Args:
        components: How many for galaxies, for quasars and for obscured AGN.
        draws: The number of star-forming galaxies. The other kinds are drawn in proportion.
        seed: For every random draw.
    """
    galaxy_rng, quasar_rng, obscured_rng = np.random.default_rng(seed).spawn(3)
    by_class = [
        compress(galaxy_samples(draws, galaxy_rng), components[0], 29, seed),
        compress([nucleus_sample(draws // 2, False, quasar_rng)], components[1], 23, seed),
        compress([nucleus_sample(draws // 4, True, obscured_rng)], components[2], 25, seed),
    ]
    mixture = [component for group in by_class for component in group]
    classes = np.repeat(np.arange(3), components)
    kinds = [_kind(one, int(index)) for one, index in zip(mixture, classes, strict=True)]
    stars = all_stars()
    statistics = ("ln_sed", "axes", "ln_density", "log_mass_to_light", "log_mass_scatter")
    return {
        "ln_wavelength": LN_WAVELENGTH,
        "classes": classes,
        "names": np.array([f"{kind} {kinds[: i + 1].count(kind)}" for i, kind in enumerate(kinds)]),
        "u": U,
        "absolute_magnitudes": ABSOLUTE_MAGNITUDES,
        **{name: np.array([getattr(c, name) for c in mixture], np.float32) for name in statistics},
        "star_names": np.array([star.name for star in stars]),
        "star_ln_sed": np.log([star.sed + _LEAST_STAR_FLUX for star in stars]).astype(np.float32),
        "star_magnitudes": star_counts.MAGNITUDES,
        "star_ln_counts": np.log([s.counts + _LEAST_STAR_COUNT for s in stars]).astype(np.float32),
    }


def _kind(component: Component, class_index: int) -> str:
    if class_index:
        return _KINDS[class_index]
    if component.sample_shares[1] > 0.5:
        return "quiescent galaxy"
    visual_minus_j = 2.5 * np.log10(np.exp(component.ln_sed) @ windows(12400.0, 0.05))
    return "dusty galaxy" if visual_minus_j > 1.2 else "star-forming galaxy"


def main() -> None:
    """Reads the command line, and writes the file whole or not at all."""
    parser = argparse.ArgumentParser(prog="python -m tools.population", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=SHIPPED, help="the file to write")
    parser.add_argument("--galaxies", type=int, default=16, help="components for galaxies")
    parser.add_argument("--quasars", type=int, default=10, help="components for quasars")
    parser.add_argument("--obscured", type=int, default=3, help="components for obscured AGN")
    parser.add_argument("--draws", type=int, default=24_000, help="star-forming galaxies to draw")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    options = parser.parse_args()
    components = (options.galaxies, options.quasars, options.obscured)
    if options.output.exists() and not options.overwrite:
        parser.error(f"{options.output} exists: add --overwrite to replace it")
    if not options.output.parent.is_dir():
        parser.error(f"there is no folder {options.output.parent}")
    if min(components) < 1 or options.draws < 200 * max(components):
        parser.error("each class needs a component, and each component 200 draws or more")

    with threadpool_limits(1):  # Sums, and so the clusters, depend on the number of threads.
        arrays = build(components, options.draws, options.seed)
    partial = options.output.with_name(options.output.name + ".partial")
    with partial.open("wb") as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]
    partial.replace(options.output)
    print(f"{options.output}: {sum(components)} components, {len(arrays['star_names'])} stars")


if __name__ == "__main__":
    main()

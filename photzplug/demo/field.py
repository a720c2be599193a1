"""Puts a simulated field on disk, as a survey team would have it."""

from __future__ import annotations

from pathlib import Path

from photzplug.demo.eazy import write_eazy
from photzplug.demo.fitting import FIT_GRID, LIBRARIES, chi_square
from photzplug.demo.spectra import BANDS
from photzplug.demo.survey import N_OPTICAL, simulate

BLOCK_ROWS = 1000
N_ROWS = 2500

CONFIGURATION = """\
# A SIMULATED field: cartoon galaxies and AGN, made by `photzplug demo`.
# To use it for your own field, change the paths and the column names.
# truth.fits holds every source's redshift, for `photzplug evaluate`; a run never reads it.

catalog = "catalog.fits"  # paths are relative to this file
id = "id"
z_spec = "z_spec"         # -99 where there is no spectrum
reference_band = "i"      # the prior and the calibration depend on this magnitude

# -99 marks a band that was not observed. A magnitude of 99 is a non-detection,
# and its error is then the 1-sigma limit.
[bands]
u = { mag = "u_mag", err = "u_magerr" }
g = { mag = "g_mag", err = "g_magerr" }
r = { mag = "r_mag", err = "r_magerr" }
i = { mag = "i_mag", err = "i_magerr" }
z = { mag = "z_mag", err = "z_magerr" }
ch1 = { flux = "ch1_flux", err = "ch1_fluxerr", unit = "uJy" }
ch2 = { flux = "ch2_flux", err = "ch2_fluxerr", unit = "uJy" }
ch3 = { flux = "ch3_flux", err = "ch3_fluxerr", unit = "uJy" }
ch4 = { flux = "ch4_flux", err = "ch4_fluxerr", unit = "uJy" }

# Populations may overlap. Sources in none of them are "galaxy".
[populations]
optical_agn = { selector = "column", column = "is_quasar" }
ir_agn = { selector = "donley" }

# Template fits from another code, here in EAZY's binary format.
[external]
stellar = "stellar/photz.pz"  # galaxy templates, and no AGN
active = "active/photz.pz"    # AGN templates, and few galaxies

# Lets the report show the scores against radio flux and luminosity.
[radio]
flux = "radio_flux"  # mJy
frequency_mhz = 1400
"""

NO_SPECTRA = """\
# The same SIMULATED field with no spectra and no other code: the SED model does all the work.
# Its cartoon sources are not like real ones, so this shows the method and not its accuracy.

catalog = "catalog.fits"
id = "id"
reference_band = "i"

# The simulation's filters are top hats. For real bands, `photzplug filters` lists the names,
# as in filter = "sdss_r0".
[bands]
"""
_MAGNITUDE = '{0} = {{ mag = "{0}_mag", err = "{0}_magerr", filter = "filters/{0}.txt" }}\n'
_FLUX = (
    '{0} = {{ flux = "{0}_flux", err = "{0}_fluxerr", unit = "uJy", filter = "filters/{0}.txt" }}\n'
)
_TOP_HAT = "# Wavelength (um)  Response\n{0} 0\n{0} 1\n{1} 1\n{1} 0\n"


def write_field(folder: Path, n_rows: int = N_ROWS, seed: int = 0) -> Path:
    """Write a simulated field: catalog.fits, truth.fits, two EAZY runs and field.toml.

    Beside them, no_spectra.toml gives the bands the curves in filters/, for the SED model.

    Args:
        folder: Where to write. Files of the same names are replaced.
        n_rows: The number of sources.
        seed: The seed of the simulation.

    Returns:
        The path of field.toml.
    """
    from astropy.table import Table

    folder.mkdir(parents=True, exist_ok=True)
    field = simulate(n_rows, seed)
    ids = field.catalog["id"]
    tables = {"catalog": field.catalog, "truth": {"id": ids, "z_true": field.z_true}}
    for name, columns in tables.items():
        table = Table(columns, meta={"COMMENT": ["Simulated by photzplug: not real data"]})
        table.write(folder / f"{name}.fits", overwrite=True)
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS)]
    for library in LIBRARIES:
        fits = (chi_square(field.flux[rows], field.error[rows], library) for rows in blocks)
        write_eazy(folder / library / "photz.pz", ids, FIT_GRID, fits)
    _write_without_spectra(folder)
    path = folder / "field.toml"
    path.write_text(CONFIGURATION, encoding="utf-8")
    return path


def _write_without_spectra(folder: Path) -> None:
    (folder / "filters").mkdir(exist_ok=True)
    text = NO_SPECTRA
    for place, (band, edges) in enumerate(BANDS.items()):
        (folder / "filters" / f"{band}.txt").write_text(_TOP_HAT.format(*edges), encoding="utf-8")
        text += (_MAGNITUDE if place < N_OPTICAL else _FLUX).format(band)
    (folder / "no_spectra.toml").write_text(text, encoding="utf-8")

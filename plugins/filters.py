"""The filter curves that astro-sedpy and speclite ship. Their files are read in place."""

from __future__ import annotations

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar

import numpy as np

from photzplug import FilterCurve, FilterLibrary, PluginError, hookimpl
from photzplug.toolkit import find_instrument


@hookimpl
def photzplug_filter_libraries() -> list[type[FilterLibrary]]:
    return [SedpyFilters, SpecliteFilters]


@dataclass
class SedpyFilters(FilterLibrary):
    """The curves of astro-sedpy, such as sdss_r0, jwst_f444w and spitzer_irac_ch1."""

    name: ClassVar[str] = "sedpy"

    def names(self) -> list[str]:
        return sorted(path.stem for path in _folder("sedpy", "astro-sedpy").glob("*.par"))

    def curve(self, name: str) -> FilterCurve:
        path = _folder("sedpy", "astro-sedpy") / f"{name}.par"
        wavelength, response = np.loadtxt(path, usecols=(0, 1), unpack=True, encoding="latin-1")
        kept = np.isfinite(response) & (response >= 0)  # As sedpy itself reads them.
        family = name.removesuffix("_dpe").rpartition("_")[0]
        return FilterCurve(name, wavelength[kept], response[kept], find_instrument(name) or family)


@dataclass
class SpecliteFilters(FilterLibrary):
    """The curves of speclite, such as lsst2023-r, Euclid-VIS and hsc2017-i2."""

    name: ClassVar[str] = "speclite"

    def names(self) -> list[str]:
        return sorted(path.stem for path in _folder("speclite", "speclite").glob("*.ecsv"))

    def curve(self, name: str) -> FilterCurve:
        from astropy.table import QTable

        table = QTable.read(_folder("speclite", "speclite") / f"{name}.ecsv", format="ascii.ecsv")
        instrument = find_instrument(name) or name.rpartition("-")[0].casefold()
        wavelength = table["wavelength"].to_value("Angstrom")
        return FilterCurve(name, wavelength, np.asarray(table["response"]), instrument)


def _folder(module: str, package: str) -> Path:
    return package_data(module, package) / "filters"


def package_data(module: str, package: str) -> Path:
    """A package's folder of data, found without an import, which would take most of a second."""
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise PluginError(f"filters by name need {package}: pip install {package}")
    return Path(spec.origin).parent / "data"

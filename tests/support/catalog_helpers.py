import tomllib

import numpy as np

from photzplug.catalog import Catalog, CatalogSpec


def read(source, columns=(), **settings):
    catalog = Catalog(source, CatalogSpec.parse(settings), columns)
    return catalog.read(0, catalog.n_rows)


def open_field(shared, name, columns=()):
    folder = shared / "fields" / name
    settings = tomllib.loads((folder / "field.toml").read_text())
    spec = CatalogSpec.parse({key: settings[key] for key in settings if key in CatalogSpec.KEYS})
    return Catalog(folder / "catalog.fits", spec, columns)


def from_magnitudes(errors=0.01, columns=None, **magnitudes):
    """Sources with the given AB magnitudes, and other columns by name."""
    table = {name: np.asarray(values, float) for name, values in magnitudes.items()}
    bands = {name: {"mag": name, "err": errors} for name in magnitudes}
    return read({**table, **(columns or {})}, list(columns or {}), bands=bands)

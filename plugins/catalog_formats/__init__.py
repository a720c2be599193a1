"""The built-in table formats."""

from photzplug import CatalogFormat, hookimpl

from .fits import Fits
from .hdf5 import Hdf5
from .parquet import Parquet
from .text import Ecsv, Text
from .votable import VoTable


@hookimpl
def photzplug_catalog_formats() -> list[type[CatalogFormat]]:
    return [Ecsv, Fits, Hdf5, Parquet, Text, VoTable]

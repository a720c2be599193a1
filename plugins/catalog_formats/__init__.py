"""The built-in table formats."""

from photzplug import CatalogFormat, hookimpl

from .fits import Fits


@hookimpl
def photzplug_catalog_formats() -> list[type[CatalogFormat]]:
    return [Fits]

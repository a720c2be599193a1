"""Readers of other codes' parameter files."""

from photzplug import CatalogFormat, Importer, hookimpl


@hookimpl
def photzplug_importers() -> list[type[Importer]]:
    from . import eazy, lephare

    return [eazy.EazySetup, lephare.LePhareSetup]


@hookimpl
def photzplug_catalog_formats() -> list[type[CatalogFormat]]:
    from .contexts import WithContexts

    return [WithContexts]

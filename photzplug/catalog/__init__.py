"""Reading catalogues: from a table as people have it to `Sources`."""

from photzplug.catalog.learning import with_ranges
from photzplug.catalog.reader import Catalog
from photzplug.catalog.spec import CatalogSpec
from photzplug.catalog.tables import find_column, open_table
from photzplug.catalog.tally import Tally

__all__ = ["Catalog", "CatalogSpec", "Tally", "find_column", "open_table", "with_ranges"]

"""Helpers for plugin authors. The built-in plugins use these and the top-level names alone."""

from photzplug import limits
from photzplug.astro.band_choice import GOOD_SHARE, blue_to_red, measured_shares
from photzplug.astro.band_names import find_filter
from photzplug.astro.column_names import columns_named, usable_numbers
from photzplug.astro.cosmology import (
    comoving_volume,
    distance_table,
    luminosity_distance,
    radio_luminosity,
    tabulated_distance,
)
from photzplug.astro.match import SkyIndex, match_sky
from photzplug.catalog import find_column
from photzplug.catalog.aliases import with_id
from photzplug.catalog.positions import read_positions
from photzplug.catalog.tables import first_present, read_column, read_ids
from photzplug.catalog.units import microjansky
from photzplug.data.ids import ID_NAMES, Ids, as_ids, pack_ids, same_ids
from photzplug.data.markers import BLANK_WORDS, as_numbers, as_words, is_marker
from photzplug.data.qp import QpForm
from photzplug.data.sources import AB_ZERO_POINT, MAGS_PER_LN_FLUX
from photzplug.errors import import_extra, suggest
from photzplug.filters import resolve as resolve_filter
from photzplug.filters.instruments import find_instrument
from photzplug.filters.two_columns import ANGSTROMS_IN, read_two_columns, wavelength_unit
from photzplug.metrics.figures import qq_distance
from photzplug.model import loglinear
from photzplug.model.novelty import band_offsets, estimate_magnitude
from photzplug.storage import names as output_names
from photzplug.storage.hdf5 import open_hdf5
from photzplug.storage.names import OUTPUT_FORMAT_VERSION

__all__ = [
    "AB_ZERO_POINT",
    "ANGSTROMS_IN",
    "BLANK_WORDS",
    "GOOD_SHARE",
    "ID_NAMES",
    "MAGS_PER_LN_FLUX",
    "OUTPUT_FORMAT_VERSION",
    "Ids",
    "QpForm",
    "SkyIndex",
    "as_ids",
    "as_numbers",
    "as_words",
    "band_offsets",
    "blue_to_red",
    "columns_named",
    "comoving_volume",
    "distance_table",
    "estimate_magnitude",
    "find_column",
    "find_filter",
    "find_instrument",
    "first_present",
    "import_extra",
    "is_marker",
    "limits",
    "loglinear",
    "luminosity_distance",
    "match_sky",
    "measured_shares",
    "microjansky",
    "open_hdf5",
    "output_names",
    "pack_ids",
    "qq_distance",
    "radio_luminosity",
    "read_column",
    "read_ids",
    "read_positions",
    "read_two_columns",
    "resolve_filter",
    "same_ids",
    "suggest",
    "tabulated_distance",
    "usable_numbers",
    "wavelength_unit",
    "with_id",
]

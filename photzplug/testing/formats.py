"""The checks of the plugins that read files."""

from __future__ import annotations

import pickle
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from photzplug.catalog import Catalog, CatalogSpec
from photzplug.contracts import CatalogFormat, Importer, PzFormat, PzReader, TableReader
from photzplug.errors import InputError
from photzplug.plugin_host import calls
from photzplug.plugin_host.detect import recognising
from photzplug.testing.promises import close, require
from photzplug.testing.samples import GRID

MOST_ROWS = 1000


def check_format(format: PzFormat | CatalogFormat, example: Path) -> None:
    with calls.blaming(format, "identify its example"):
        recognised = format.identify(example)
    # A format may recognise nothing, and be chosen only by name.
    claims = recognising(PzFormat if isinstance(format, PzFormat) else CatalogFormat, example)
    require(not recognised or len(claims) == 1, format, f"not share its files: {claims} claim it")
    _check_other_files(format, example.suffix)
    with calls.blaming(format, "open its example"):
        reader = format.open(example.absolute())
    with calls.blaming(format, "give a reader that can be pickled, and so holds no open file"):
        reader = pickle.loads(pickle.dumps(reader))
    with calls.blaming(format, "read its example"):
        if isinstance(format, PzFormat) and isinstance(reader, PzReader):
            _check_pz_reader(format, reader)
        elif isinstance(format, CatalogFormat) and isinstance(reader, TableReader):
            _check_table_reader(format, reader)
        else:
            require(False, format, f"return a reader from open, not a {type(reader).__name__}")


def check_importer(importer: Importer, example: Path) -> None:
    with calls.blaming(importer, "read its example"):
        require(importer.identify(example), importer, "recognise its example")
        settings = dict(importer.read(example.absolute(), {}).settings)
    catalog = settings.pop("catalog")
    require(not importer.identify(catalog), importer, "recognise only its own files")
    with calls.blaming(importer, "give settings that read its catalogue", Exception):
        Catalog(catalog, CatalogSpec.parse(settings).with_filters()).read(0, MOST_ROWS)


def _check_other_files(format: PzFormat | CatalogFormat, suffix: str) -> None:
    with TemporaryDirectory() as name:
        folder, foreign, damaged = Path(name), Path(name, "a.foreign"), Path(name, f"b{suffix}")
        for path in (foreign, damaged):
            path.write_bytes(bytes(range(256)) * 8)
        with calls.blaming(format, "say whether a file or folder is its own", Exception):
            claimed = [format.identify(path) for path in (folder, foreign, damaged)]
        require(not any(claimed[:2]), format, "recognise only its own files")
        with calls.blaming(format, "refuse a damaged file with InputError"), suppress(InputError):
            format.open(damaged)


def _check_pz_reader(format: PzFormat, reader: PzReader) -> None:
    ids = reader.ids
    sound_ids = ids is None or (ids.shape == (reader.n_rows,) and ids.dtype.kind in "iSU")
    require(sound_ids, format, "give one id for each row, as photzplug.as_ids does, or None")
    require(reader.kind in ("template", "trained"), format, 'set kind to "template" or "trained"')
    require(reader.files and reader.description, format, "list its files, and describe them")
    rows = np.arange(min(reader.n_rows, MOST_ROWS))
    require(len(rows) > 2, format, "be given an example of three or more rows")
    whole = calls.read_rows(reader, rows).on(GRID)
    require(whole.present.any(), format, "find some P(z) in its example")
    for chosen in (rows[1::2], rows[-1:]):
        part = calls.read_rows(reader, chosen).on(GRID)
        require(close(part.values, whole.values[chosen]), format, "read the rows asked for")


def _check_table_reader(format: CatalogFormat, table: TableReader) -> None:
    require(set(table.units) <= set(table.columns), format, "give units only for its columns")
    stop = min(table.n_rows, MOST_ROWS)
    require(stop > 2, format, "be given an example of three or more rows")
    whole = calls.read_cells(table, table.columns, 0, stop)
    for name in table.columns:
        require(whole[name].dtype.isnative, format, "give arrays in native byte order")
        part = calls.read_cells(table, [name], 1, stop - 1)[name]
        same = repr(part.tolist()) == repr(whole[name][1:-1].tolist())  # NaN equals NaN here
        require(same, format, "read the rows asked for")

"""Sizes past which input is refused. Each is well above what surveys really bring."""

MAX_GRID_NODES = 20_000
MAX_BANDS = 200
MAX_MEMBERS = 64
MAX_REDSHIFT = 100.0
MAX_UNPACKED_BYTES = 256 << 20  # of a compressed P(z) array or chunk that must be read whole
MAX_ROWS = 10_000_000_000  # in one file
MAX_TEXT_COLUMNS = 5000
MAX_TEXT_CELL = 1000  # characters in a cell of a column that is read
MAX_WHOLE_TABLE_BYTES = 200_000_000  # of a VOTable, or an IPAC, CDS or RDB table
MAX_CONFIG_BYTES = 10_000_000

"""Sizes past which input is refused. Each is well above what surveys really bring."""

MAX_GRID_NODES = 20_000
MAX_BANDS = 200
MAX_MEMBERS = 64
MAX_REDSHIFT = 100.0
MAX_GPZPP_MODEL_BYTES = 64 * 2**20

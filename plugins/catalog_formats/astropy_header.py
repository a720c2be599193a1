"""The YAML description of columns that astropy writes into HDF5 and Parquet files."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any


def stated(key: str, lines: Iterable[bytes]) -> dict[str, str]:
    """The "unit" or the "description" of each column that has one."""
    return {c["name"]: c[key] for c in _columns(tuple(lines)) if isinstance(c.get(key), str)}


@lru_cache(maxsize=8)  # It takes a millisecond a column, and partitions share their header.
def _columns(lines: tuple[bytes, ...]) -> list[dict[str, Any]]:
    from astropy.table.meta import get_header_from_yaml  # a safe loader: it runs no code

    return get_header_from_yaml(line.decode() for line in lines)["datatype"]

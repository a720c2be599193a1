"""The YAML description of columns that astropy writes into HDF5 and Parquet files."""

from collections.abc import Iterable
from functools import lru_cache


def stated_units(lines: Iterable[bytes]) -> dict[str, str]:
    return dict(_parsed(tuple(lines)))


@lru_cache(maxsize=8)  # It takes a millisecond a column, and partitions share their header.
def _parsed(lines: tuple[bytes, ...]) -> dict[str, str]:
    from astropy.table.meta import get_header_from_yaml  # a safe loader: it runs no code

    columns = get_header_from_yaml(line.decode() for line in lines)["datatype"]
    return {c["name"]: c["unit"] for c in columns if isinstance(c.get("unit"), str)}

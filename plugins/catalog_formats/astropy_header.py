"""The YAML description of columns that astropy writes into ECSV, HDF5 and Parquet files."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any


def parse_header(lines: Iterable[str]) -> dict[str, Any]:
    from astropy.table.meta import get_header_from_yaml  # a safe loader: it runs no code

    return get_header_from_yaml(lines)


def units_in(header: dict[str, Any]) -> dict[str, str]:
    described = [column for column in header["datatype"] if isinstance(column.get("unit"), str)]
    return {column["name"]: column["unit"] for column in described}

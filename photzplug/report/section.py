"""A figure or a table, with the numbers behind it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from photzplug.model.flags import Flag

SIGMA = "\N{GREEK SMALL LETTER SIGMA}"


class MissingData(Exception):
    """A section has no data. The message says what would enable it."""


@dataclass
class Section:
    """A table of numbers that grows by blocks of rows, and the figure that shows them.

    Attributes:
        caption: What the reader is told.
        figure: Without one, the numbers are shown as a table.
    """

    caption: str = ""
    figure: Figure | None = None
    _blocks: list[dict[str, np.ndarray]] = field(default_factory=list)

    def add(self, **columns: ArrayLike) -> None:
        """Append a block of rows, given as `columns`. A single value is repeated down it."""
        arrays = np.broadcast_arrays(*map(np.atleast_1d, columns.values()))
        self._blocks.append(dict(zip(columns, arrays, strict=True)))

    def columns(self) -> dict[str, np.ndarray]:
        """The whole table, by column."""
        blocks = self._blocks
        return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}

    def __len__(self) -> int:
        return sum(len(next(iter(block.values()))) for block in self._blocks)

    def write(self, path: Path) -> None:
        """Save the table and its caption at `path`, as ECSV."""
        from astropy.table import Table

        # Text goes last: at the start of a line it could pass for a comment or a formula.
        columns = sorted(self.columns().items(), key=lambda item: item[1].dtype.kind == "U")
        table = Table({key: _storable(values) for key, values in columns})
        table.meta["caption"] = printable(self.caption)
        with path.open("w", encoding="utf-8") as file:
            table.write(file, format="ascii.ecsv")


def flag_label(flag: Flag) -> str:
    """A `flag` as tables name it."""
    return f"{flag}: {flag.name}".lower().replace("_", " ")


def printable(text: str) -> str:
    """The `text` with line breaks and control characters spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _storable(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "U":
        names, places = np.unique(values, return_inverse=True)
        return np.array([printable(str(name)) for name in names], str)[places]
    return values.astype(np.float32) if values.dtype.kind == "f" else values

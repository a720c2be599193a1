"""Finding the headers of a FITS file, which astropy then parses.

astropy.io.fits.open would only warn of a file that is cut short, and would map the data, so that
every page touched would count as our memory.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

from photzplug import InputError
from photzplug.plugins.files import Content

RECORD, _CARD = 2880, 80
_MAX_HEADER_BYTES = 2000 * RECORD


def headers(content: Content) -> Iterator[tuple[Any, int]]:
    """Each header and the offset of its data, once the data are known to be all there."""
    from astropy.io.fits import Header

    offset = 0
    while content.read(offset, 8) in (b"SIMPLE  ", b"XTENSION"):
        text = _header_text(content, offset)
        # Only cards with values matter, and astropy prints warnings about odd ones.
        cards = (text[at : at + _CARD] for at in range(0, len(text), _CARD))
        header = Header.fromstring(b"".join(card for card in cards if card[8:10] == b"= "))
        offset += len(text)
        shape = data_shape(header)
        heap = whole_number(header, "PCOUNT") if "PCOUNT" in header else 0
        size = abs(int(header["BITPIX"])) // 8 * (math.prod(shape) + heap) if shape else 0
        if offset + size > content.size:
            raise InputError(
                f"{content.path} is cut short or damaged: its header promises {size:,} bytes of "
                f"data, but {content.size - offset:,} follow"
            )
        yield header, offset
        offset += -(-size // RECORD) * RECORD


def data_shape(header: Any) -> tuple[int, ...]:
    """In NumPy's order of axes. It is empty if no data follow the header."""
    axes = range(whole_number(header, "NAXIS", 999), 0, -1)
    return tuple(whole_number(header, f"NAXIS{axis}") for axis in axes)


def _header_text(content: Content, offset: int) -> bytes:
    count = 16 * RECORD
    while True:
        text = content.read(offset, count)
        for card in range(0, len(text) // RECORD * RECORD, _CARD):
            if text.startswith(b"END     ", card):
                return re.sub(rb"[^ -~]", b"?", text[: (card // RECORD + 1) * RECORD])
        if len(text) < count or count > _MAX_HEADER_BYTES:
            raise ValueError("a header has no end")
        count *= 4


def whole_number(header: Any, key: str, most: float = math.inf) -> int:
    value = header[key]
    if not isinstance(value, int) or not 0 <= value <= most:
        raise ValueError(f"its header has {key} = {value!r}")
    return value

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import example, given, settings
from hypothesis import strategies as st

from photzplug import ConfigError
from photzplug.output import fits_header

CELLS = ["?", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16", "S1", "S20"]


@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 5)])
def test_a_table_is_described_as_astropy_describes_it(shape):
    record = np.dtype([(f"it's {cell}", cell, shape) for cell in CELLS])
    theirs = fits.BinTableHDU(np.zeros(4, record), name="PHOTOZ").header
    text = fits_header.to_bytes(fits_header.table_header("PHOTOZ", record, 4))
    assert dict(fits.Header.fromstring(text)) == dict(theirs)
    assert len(text) % 2880 == 0


@settings(max_examples=200)
@given(st.lists(st.text("a '&=", max_size=70), max_size=4).map("".join))
@example("a" * 68)
@example("a" * 69)
@example("W / Hz" * 30)
@example("a" * 64 + "'" * 80)
def test_text_of_any_length_comes_back(text):
    text = f"<{text}>"  # FITS drops the spaces at the end
    header = fits.Header.fromstring(fits_header.to_bytes({"TCOMM1": text, "NEXT": (1, "more")}))
    assert list(header.items()) == [("TCOMM1", text), ("NEXT", 1)]


def test_too_many_columns_are_refused():
    with pytest.raises(ConfigError, match="1,000 columns"):
        fits_header.table_header("PHOTOZ", np.dtype(",".join(["f4"] * 1000)), 1)

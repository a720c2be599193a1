import pytest
from astropy.table import Table

import photzplug


def test_the_radio_flux_is_read_in_the_unit_that_the_file_states(demo_field):
    config = photzplug.load_config(demo_field)
    table = Table.read(config.catalog)
    table[config.radio.flux].unit = "Jy"
    quick = {"catalog": table, "estimators": {"mixture": False}, "fitting": {"folds": 2}}
    radio = {"flux": config.radio.flux}
    assert photzplug.fit(demo_field, radio=radio, **quick).validation.radio.mjy == 1000
    with pytest.raises(photzplug.ConfigError, match=r"'uJy', but the file gives .* in Jy"):
        photzplug.fit(demo_field, radio=radio | {"unit": "uJy"}, **quick)

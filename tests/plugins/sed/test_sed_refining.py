"""A population refined without a field has seen none of its sources."""

import sys
from dataclasses import replace
from importlib import util
from pathlib import Path

import numpy as np
import pytest

SOURCE = Path(__file__).parents[3] / "tools" / "refine_fields.py"


@pytest.fixture(scope="module")
def tool():
    if not SOURCE.exists():
        pytest.skip("tools/ is only in a checkout")
    spec = util.spec_from_file_location("refine_fields", SOURCE)
    module = sys.modules["refine_fields"] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize("positions", [True, False])
def test_shared_and_hidden_sources_are_withheld(tool, sed_sources, positions):
    sources = sed_sources[sed_sources.detected[:, 1:5].all(axis=1)][:30]
    directions = np.random.default_rng(0).normal(size=(30, 3))
    hidden = replace(sources, z_spec=np.where(np.arange(30) < 5, np.nan, sources.z_spec))
    scored = tool.Field("stripe82", hidden[:20], directions[:20], None)
    other = tool.Field("stripe82x", sources, directions + 1e-6 if positions else None, None)
    fields = {"stripe82": scored, "stripe82x": other}
    assert np.flatnonzero(tool.withheld(other, fields, ["stripe82"])).tolist() == list(range(20))
    assert np.flatnonzero(tool.withheld(other, fields, [])).tolist() == list(range(5))

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real catalogues and other codes' files, which lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the real data in ../shared is not here")
    return SHARED

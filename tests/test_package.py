"""What the package says of itself, and the rule on skipping tests of real data."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import photzplug

ROOT = Path(__file__).parents[1]


def test_the_version_is_the_projects():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert photzplug.__version__ == project["version"]
    assert not hasattr(photzplug, "__versions__")


@pytest.mark.parametrize(("named", "outcome"), [("", "2 skipped"), ("gone", "1 error")])
def test_real_data_that_is_expected_may_not_be_skipped(tmp_path, named, outcome):
    (tests := tmp_path / "checkout/tests").mkdir(parents=True)
    shutil.copy(ROOT / "tests/conftest.py", tests)
    code = "import pytest\ndef test_real(shared): pass\ndef test_other(): pytest.skip('no browser')"
    (tests / "test_it.py").write_text(code)
    environment = os.environ | {"PHOTZPLUG_SHARED": named, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "--basetemp", tmp_path / "temp"]
    done = subprocess.run(command, cwd=tests, env=environment, capture_output=True, text=True)
    assert outcome in done.stdout and done.returncode == bool(named)

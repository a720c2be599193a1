import os
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import photzplug
from photzplug.cli import main

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Whoever names the folder expects its tests to run.
REQUIRED_SHARED = os.environ.get("PHOTZPLUG_SHARED")
SHARED = Path(REQUIRED_SHARED or Path(__file__).resolve().parents[2] / "shared").absolute()


def fail_if_skipped_for_shared(report):
    if REQUIRED_SHARED and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1]
        if "shared" in reason:
            report.outcome = "failed"
            report.longrepr = f"{reason}, but PHOTZPLUG_SHARED is {REQUIRED_SHARED}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped_for_shared((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped_for_shared((yield))


@pytest.fixture(scope="session")
def shared():
    """The folder of real catalogues and other codes' files, which lies beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("the real data in ../shared is not here")
    return SHARED


@pytest.fixture(scope="session")
def demo_field(tmp_path_factory):
    """The field.toml of 600 simulated sources, fitted in 3 folds. Copy its folder to change it."""
    from photzplug.demo import write_field

    path = write_field(tmp_path_factory.mktemp("demo_field"), 600)
    path.write_text(path.read_text() + "\n[fitting]\nfolds = 3\n")
    return path


@pytest.fixture(scope="session")
def demo_model(demo_field):
    """The default recipe, fitted to `demo_field`. Tests share it, so must not change it."""
    return photzplug.fit(demo_field, workers=1)


@pytest.fixture(scope="session")
def cli():
    """Runs `photzplug ARGS` in this process, and gives its `status`, `out` and `err`.

    The status must be `expect`, unless that is None. A crash is raised as it is.
    """

    def call(*args, expect=0):
        out, err = StringIO(), StringIO()
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        done = SimpleNamespace(status=stop.value.code or 0, out=out.getvalue(), err=err.getvalue())
        assert expect in (None, done.status), done
        return done

    return call

"""Each of these libraries takes as long to import as 10,000 rows or more take to merge."""

import subprocess
import sys
import tomllib

import pytest
from astropy.table import Table

import photzplug

SLOW = {"astropy", "matplotlib", "pandas", "scipy.linalg", "scipy.special", "sklearn", "pyarrow"}
UNUSED = {"photzplug.plugins.gpz.estimator", "photzplug.report"}


def imported_by(*args):
    code = (
        "import atexit, sys; from photzplug.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main()"
    )
    done = subprocess.run([sys.executable, "-c", code, *map(str, args)], capture_output=True)
    assert done.returncode == 0, done.stderr
    return set(done.stderr.decode().split())


@pytest.fixture
def members(demo_field):
    listed = tomllib.loads(demo_field.read_text())["external"]
    return {name: demo_field.parent / path for name, path in listed.items()}


def test_help_imports_no_numpy():
    assert not imported_by("--help") & {"numpy", *SLOW}


def test_merge_imports_no_slow_library_and_no_estimator(members, tmp_path):
    loaded = imported_by("merge", *members.values(), "-o", tmp_path / "out", "--workers", 2)
    assert not loaded & {*SLOW, *UNUSED, "photzplug.plugins.mixture.estimator"}


def test_predict_imports_only_the_library_of_its_catalogue(
    demo_field, demo_model, members, tmp_path
):
    demo_model.save(model := tmp_path / "model.hdf5")
    catalog = demo_field.parent / tomllib.loads(demo_field.read_text())["catalog"]
    Table.read(catalog).to_pandas().to_parquet(parquet := tmp_path / "catalog.parquet")
    external = [f"--external={name}={path}" for name, path in members.items()]
    loaded = imported_by("predict", model, parquet, *external, "-o", tmp_path / "out")
    assert loaded & {*SLOW, *UNUSED, "photzplug.fitting"} == {"pyarrow"}


def test_the_sed_model_predicts_without_scipys_slow_parts(demo_field, tmp_path):
    field = demo_field.with_name("no_spectra.toml")
    photzplug.fit(field, workers=1).save(model := tmp_path / "model.hdf5")
    loaded = imported_by("predict", model, field, "-o", tmp_path / "out")
    assert loaded & {*SLOW, *UNUSED} == {"astropy"}  # for its FITS catalogue

"""The examples, and the code in the guides."""

import ast
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from in_memory import NEW

import photzplug

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "examples/photzplug-neighbours"


def blocks(page):
    """Each code block, with the label in the comment above it."""
    pattern = r"(?:<!-- (\S+) -->\n)?```\w+\n(.*?)```"
    return re.findall(pattern, (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_plugin_tutorial_builds_the_example_and_runs_it(demo_field, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(demo_field.parent, "photzplug-demo/inputs")
    for label, code in blocks("plugins.md"):
        with Path(label).open("a") as file:
            file.write(code)
    assert Path("pyproject.toml").read_text() == (PACKAGE / "pyproject.toml").read_text()
    built, example = (folder / "photzplug_neighbours.py" for folder in (tmp_path, PACKAGE))
    assert ast.dump(ast.parse(built.read_text())) == ast.dump(ast.parse(example.read_text()))

    with photzplug.register(built):  # so that it is withdrawn afterwards
        describe, run = (
            shlex.split(line)[1:] for line in Path("commands").read_text().splitlines()
        )
        assert re.search(r"k\s+integer\s+15", cli(*describe).out)
        cli(*run, "--no-report")
        counts = photzplug.load("hybrid").predict(NEW.catalog).member_counts
    assert counts["knn"] == len(NEW.z_true)
    assert '"knn"' in Path("hybrid/metrics.json").read_text()

    monkeypatch.syspath_prepend(tmp_path)
    runpy.run_path("test_neighbours.py")["test_conformance"]()


def test_the_embedding_guide_runs(tmp_path, monkeypatch):
    pytest.importorskip("qp")
    pytest.importorskip("dask.dataframe")
    monkeypatch.chdir(tmp_path)
    names = {}
    for label, code in blocks("python.md"):
        if label != "rail":
            exec(code, names)
    assert np.median(names["result"].summary["n_members"]) == 2
    assert list(names["summary"]["id"]) == list(names["new"]["id"])


def test_a_model_is_mapped_over_a_partitioned_table(demo_model, tmp_path):
    pytest.importorskip("dask.dataframe")
    # As in LSDB, the index is a pixel that sources may share, and a partition may be empty.
    table = pd.DataFrame(NEW.catalog, index=pd.Index(np.arange(120) // 2, name="_healpix_29"))
    (tmp_path / "in").mkdir()
    for number, part in enumerate((table[:50], table[:0], table[50:])):
        part.to_parquet(tmp_path / f"in/{number}.parquet")
    demo_model.save(tmp_path / "model.hdf5")
    script = [sys.executable, ROOT / "examples/dask_partitions.py", "model.hdf5", "in", "out"]
    subprocess.run(script, cwd=tmp_path, check=True)

    found, expected = pd.read_parquet(tmp_path / "out"), demo_model.predict(NEW.catalog)
    assert found.index.equals(table.index) and list(found["id"]) == list(table["id"])
    np.testing.assert_allclose(found["z_median"], expected.columns["z_median"], atol=1e-3)
    np.testing.assert_allclose(found["p_above_3"], expected.pdfs.probability(3, 7), atol=1e-3)

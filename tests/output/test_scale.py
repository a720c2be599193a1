"""Memory must grow with the rows only as the ids do. benchmarks/scale.py goes on to 1e7 rows."""

import tracemalloc

import numpy as np
from job_helpers import quick_field

import photzplug
from photzplug import Grid, Job
from photzplug.data import ids
from photzplug.demo import write_eazy
from photzplug.fitting import training_set

GRID = Grid.uniform(0, 7, 0.5)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_merge_of_shuffled_files_streams(tmp_path):
    peaks, rng = [], np.random.default_rng(0)
    for n_rows in (100, 10_000, 30_000):  # the first loads the modules
        folder = tmp_path / str(n_rows)
        paths = [folder / "a.pz", folder / "b.pz"]
        for path in paths:
            order = rng.permutation(n_rows)
            write_eazy(path, order, GRID, [20 * (GRID.z - 1 - order[:, None] % 5) ** 2])
        job = Job(folder / "out", workers=1, chunk_rows=2000, output={"pz": "compact"})
        peaks.append(peak_bytes(lambda job=job, paths=paths: job.merge(paths)))
    assert (peaks[2] - peaks[1]) / 20_000 < 60
    columns = photzplug.read_result(folder / "out", 25_000).columns
    np.testing.assert_allclose(columns["z_median"], 1 + columns["id"] % 5, atol=0.02)


def test_a_merge_by_text_ids_holds_less_than_their_text(tmp_path, monkeypatch):
    monkeypatch.setattr(ids, "_SLAB_BYTES", 1 << 20)
    peaks, rng = [], np.random.default_rng(0)
    for n_rows in (100, 30_000, 60_000):
        folder = tmp_path / str(n_rows)
        paths = [folder / "a.pz", folder / "b.pz"]
        for path in paths:
            order = rng.permutation(n_rows)
            names = np.strings.add("A_SURVEY_WITH_A_LONG_NAME_J123456.78+", order.astype("U5"))
            write_eazy(path, names, GRID, [20 * (GRID.z - 1 - order[:, None] % 5) ** 2])
        job = Job(folder / "out", workers=1, chunk_rows=2000, output={"pz": "compact"})
        peaks.append(peak_bytes(lambda job=job, paths=paths: job.merge(paths)))
    assert (peaks[2] - peaks[1]) / 30_000 < 60
    result = photzplug.read_result(folder / "out", 55_000)
    numbers = np.strings.partition(result.ids, "+")[2].astype(int)
    np.testing.assert_allclose(result.columns["z_median"], 1 + numbers % 5, atol=0.02)


def test_a_fit_takes_every_spectrum_and_a_bounded_sample(demo_field, tmp_path, monkeypatch):
    monkeypatch.setattr(training_set, "SAMPLE_ROWS", 50)
    config = photzplug.load_config(quick_field(demo_field, tmp_path / "field.toml"))
    data = training_set.gather(config, np.random.default_rng(0))
    z = photzplug.open_table(config.catalog).read(["z_spec"], 0, 600)["z_spec"]
    assert len(data.sample) == 50 and len(data.sources) == (z > 0).sum()

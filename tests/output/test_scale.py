"""Memory must grow with the rows only as the ids do. benchmarks/scale.py goes on to 1e7 rows."""

import tracemalloc

import numpy as np
import pytest
from job_helpers import quick_field

import photzplug
from photzplug import Grid, InputError, Job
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


def test_joining_text_ids_does_not_copy_them(monkeypatch):
    monkeypatch.setattr(ids, "_BLOCK_ROWS", 1000)
    order = np.random.default_rng(0).permutation(50_000)
    names = np.strings.add("SURVEY_J123456.78+", np.arange(50_000).astype("U5"))
    shuffled, found = names[order], []

    def join():
        found.append(ids.IdIndex(ids.as_ids(names, "names"), "names").rows_of(shuffled))

    assert peak_bytes(join) < 0.4 * names.nbytes
    assert np.array_equal(found[0], order)


def test_ids_that_share_a_hash_are_told_apart(monkeypatch):
    hashes = ids._hashes
    monkeypatch.setattr(ids, "_hashes", lambda text, seed: hashes(text, seed) * np.uint64(seed > 0))
    index = ids.IdIndex(np.array(["c", "a", "b"]), "names")
    assert index.rows_of(np.array(["a", "longer", "c"])).tolist() == [1, ids.NO_MATCH, 0]
    with pytest.raises(InputError, match="Id c is in rows 1 and 3"):
        ids.IdIndex(np.array(["c", "a", "c"]), "names")


def test_a_fit_takes_every_spectrum_and_a_bounded_sample(demo_field, tmp_path, monkeypatch):
    monkeypatch.setattr(training_set, "SAMPLE_ROWS", 50)
    config = photzplug.load_config(quick_field(demo_field, tmp_path / "field.toml"))
    data = training_set.gather(config, np.random.default_rng(0))
    z = photzplug.open_table(config.catalog).read(["z_spec"], 0, 600)["z_spec"]
    assert len(data.sample) == 50 and len(data.sources) == (z > 0).sum()

"""Damaged and hostile files get one quick error that names the file."""

import io
import os
import pickle
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pz_reading import EXAMPLES, GRID, IDS, LOCS, MEAN, Z, density, open_pz, read_all, write

from photzplug import Grid, InputError, PzFormat
from photzplug._ext import textrows
from photzplug.demo import write_eazy
from photzplug.plugin_host.registry import registry

NAMES = {"values": "p", "z": "z"}


def main_file(path):
    return path / "photz_7.pz" if path.is_dir() else path


@pytest.mark.parametrize("example", EXAMPLES)
@pytest.mark.parametrize("kept", [0, 0.3, 0.61, 0.9])
def test_truncated_files_are_refused(tmp_path, example, kept):
    path = EXAMPLES[example][1](tmp_path)
    victim = main_file(path)
    content = victim.read_bytes().rstrip(b"\0")
    victim.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=f"{victim.name}.*(empty|truncated|damaged|cut short)"):
        read_all(open_pz(path))


def test_a_cut_inside_the_last_number_or_after_opening_is_noticed(tmp_path):
    path = EXAMPLES["lephare"][1](tmp_path)
    reader = open_pz(path)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match="ends inside the number"):
        open_pz(path)
    with pytest.raises(InputError, match="truncated while it was being read"):
        read_all(reader)


@pytest.mark.parametrize("example", ["eazy", "lephare", "qp-norm", "eazy-py-fits", "eazy-pype"])
def test_a_file_of_another_format_is_refused(tmp_path, example):
    format, make = EXAMPLES[example]
    path = make(tmp_path)
    for other in {offer.plugin.name for offer in registry.offers(PzFormat)} - {format}:
        for wrong in (path, tmp_path, tmp_path / "nothing"):
            with pytest.raises(InputError, match=tmp_path.name):
                open_pz(wrong, other)


def _qp(folder, name, meta, data):
    return open_pz(write.write_qp(folder / "a.h5", name, IDS, meta, data))


def _array(folder, **arrays):
    path = write.write_hdf5(folder / "a.h5", {"p": density(), "z": Z} | arrays)
    return open_pz(path, "array", **NAMES)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda f: _array(f, p=np.log(density() + 1e-9)), "cannot be negative"),
        (lambda f: _array(f, p=density().T), "shape"),
        (lambda f: _array(f, z=Z[::-1]), "increasing"),
        (lambda f: _array(f, z=1000 * Z), "below 100"),
        (lambda f: _array(f, id=IDS[1:]), "6 rows of P.z., but the ids"),
        (lambda f: _array(f, id=IDS.astype(float)), "stored as floats"),
        (lambda f: _array(f, p=density().astype("S8")), "must be given by numbers"),
        (lambda f: _array(f, p=h5py.ExternalLink("b.h5", "p")), "no array 'p'"),
        (lambda f: _qp(f, "hist", {"bins": Z}, {"pdfs": density()}), "shape"),
        (lambda f: _qp(f, "quant", {"quants": Z[:61] / 3}, {"locs": 9 - LOCS}), "cannot decrease"),
        (lambda f: _qp(f, "quant", {"quants": Z[:61]}, {"locs": LOCS}), "from 0 to 1"),
        (lambda f: open_pz(write.write_gpzpp(f / "a.h5", IDS, MEAN, 0 * MEAN)), "PREDICT_ERROR"),
    ],
)
def test_contents_that_make_no_sense_are_refused(tmp_path, make, cause):
    with pytest.raises(InputError, match=rf"a\.h5.*{cause}"):
        read_all(make(tmp_path))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_pickle_is_loaded(tmp_path):
    trap = Trap(tmp_path / "ran")
    np.savez(tmp_path / "a.npz", pz=np.array([trap]), zgrid=Z)
    with pytest.raises(InputError, match="pickled Python objects"):
        open_pz(tmp_path / "a.npz")
    with pytest.raises(InputError, match="must be given by numbers"):
        _array(tmp_path, z=np.frombuffer(2 * pickle.dumps(trap), f"V{len(pickle.dumps(trap))}"))
    assert not trap.path.exists()


def absurd_files(folder):
    """Each path with a word that its error must hold."""
    for name, sizes, cause in [("a", (2**31 - 1, 6), "nodes"), ("b", (90, 2**31 - 1), "rows")]:
        path = write_eazy(folder / f"{name}.pz", IDS, Grid(Z), [density()])
        path.write_bytes(struct.pack("<2i", *sizes) + path.read_bytes()[8:])
        yield path, cause
    path = write_eazy(folder / "c.pz", IDS, Grid(Z), [density()])
    path.with_suffix(".tempfilt").write_bytes(struct.pack("<4i", 2**31 - 1, 2**31 - 1, len(Z), 6))
    yield path, "truncated"

    path = write.write_eazy_py_fits(folder / "a.data.fits", IDS, Z, density())
    path.write_bytes(path.read_bytes().replace(b"NAXIS2  =" + 20 * b" ", b"NAXIS2  = " + 19 * b"9"))
    yield path, "cut short"

    for name, shape in [("rows", (10**12, len(Z))), ("nodes", (6, 10**12))]:
        path = write.write_hdf5(folder / f"{name}.hdf", {"zgrid": Z})
        with h5py.File(path, "r+") as file:
            file.create_dataset("Pz", shape, "f4", chunks=(1, 100))
        yield path, "too small"

    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 100)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(folder / "a.npz", "w", zipfile.ZIP_DEFLATED) as members:
        for name in ("pz.npy", "zgrid.npy"):
            members.writestr(name, header.getvalue())
    yield folder / "a.npz", "shape"

    (folder / "a.probs").write_text("# ID p_bayes(z) where z=arange(0,99999999,0.0001)\n1 0 1\n")
    yield folder / "a.probs", "nodes"
    path = write.write_lephare(folder / "a.prob", IDS, Z, density())
    os.truncate(path, 3 << 30)  # as a download that stopped leaves it
    yield path, "a line is over"


CAPPED = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from photzplug import InputError, read_pz
for path in map(Path, sys.argv[1:]):
    try:
        print(read_pz(path))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_absurd_sizes_are_refused_in_little_memory(tmp_path):
    cases = dict(absurd_files(tmp_path))
    command = [sys.executable, "-P", "-c", CAPPED, *cases]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, text=True, check=True, env=one_thread)
    for (path, cause), message in zip(cases.items(), done.stdout.splitlines(), strict=True):
        assert str(path.with_suffix("")) in message and cause in message


def mutate(content, rng):
    data = bytearray(content)
    for _ in range(rng.integers(1, 4)):
        at = int(rng.integers(min(len(data), rng.choice([16, 300, len(data)])) + 1))
        tokens = [b"", b"\n", b" ", b"-", b"#", b"e999", b"nan", b"\xff\xff\xff\x7f", b"9"]
        token = [*tokens, rng.bytes(2)][rng.integers(len(tokens) + 1)]
        data[at : at + rng.choice([len(token), len(token), 0, 7])] = token
    return data


# HDF5 files are parsed by their library, and tables by the catalogue formats.
OUR_PARSERS = ["eazy", "eazy-text", "eazy-py-fits", "eazy-pype", "lephare", "bpz-text", "gpzpp"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("example", [*OUR_PARSERS, "qp-quant"])
def test_fuzzed_files_are_read_soundly_or_refused(tmp_path, example):
    format, make = EXAMPLES[example]
    path, rng, refused = make(tmp_path), np.random.default_rng(1), 0
    files = sorted(tmp_path.iterdir())
    for _ in range(int(os.environ.get("PHOTZPLUG_FUZZ_ROUNDS", 120))):
        victim = files[rng.integers(len(files))]
        content = victim.read_bytes()
        victim.write_bytes(mutate(content, rng))
        try:
            pdfs = read_all(open_pz(path, format)).on(GRID)
        except InputError as error:
            assert tmp_path.name in str(error)
            refused += 1
        else:
            np.testing.assert_allclose(pdfs.values @ GRID.weights, pdfs.present, atol=1e-4)
        victim.write_bytes(content)
    assert refused


@given(st.lists(st.floats(), min_size=1), st.sampled_from(["{!r}", "{:+.4E}", "{:.30f}"]))
def test_numbers_are_read_as_python_reads_them(numbers, style):
    words = [style.format(number) for number in numbers]
    text, out = np.frombuffer(" ".join(words).encode(), np.uint8), np.empty((1, len(words)))
    assert textrows.numbers(text, textrows.row_starts(text), 0, True, out) is None
    wanted = np.array([float(word) for word in words])
    ordinary = ~(np.abs(wanted) > 1e308) | np.isinf(wanted)
    np.testing.assert_allclose(out[0][ordinary], wanted[ordinary], rtol=1e-14, atol=1e-322)

"""Comparing output folders, partitioning a field, and running commands that get hurt."""

import multiprocessing
import os
import pkgutil
import resource
import signal
import sys
import time
from functools import cache
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from astropy.table import Table

import photzplug
import photzplug.plugins
from photzplug.cli import main
from photzplug.demo import write_eazy

MEMBERS = ("stellar", "active")
QUICK_FIT = """
[estimators.mixture]
plugin = "mixture"
n_steps = 30
n_members = 1
n_bases = 3

[fitting]
folds = 2
calibrate_members = false

[output]
report = false
"""


def quick_field(field, path, catalog=None, members=None):
    """A copy of a demo field's configuration that fits in a moment, perhaps with other inputs."""
    text = field.read_text().partition("\n[fitting]")[0]
    text = text.replace('"catalog.fits"', f'"{catalog or field.with_name("catalog.fits")}"')
    for name, source in (members or members_of(field)).items():
        text = text.replace(f'"{name}/photz.pz"', f'"{source}"')
    path.write_text(text + QUICK_FIT)
    return path


def members_of(field):
    return {name: field.parent / name / "photz.pz" for name in MEMBERS}


def external_options(members):
    return [f"--external={name}={path}" for name, path in members.items()]


def write_partitions(field, folder, names, cuts=(0, 250, 260, 600), member_names=None):
    """Split a demo field into catalog/NAME, and its members, reversed, into MEMBER/STEM.pz."""
    table = Table.read(field.with_name("catalog.fits"), mask_invalid=False)
    readers = {name: photzplug.read_pz(path) for name, path in members_of(field).items()}
    for number, name in enumerate(names):
        rows, path = np.arange(*cuts[number : number + 2]), folder / "catalog" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".fits":
            table[rows].write(path)
        else:
            pq.write_table(pa.Table.from_pandas(table[rows].to_pandas()), path)
        own = member_names[number] if member_names else Path(name).with_suffix(".pz")
        for member, reader in readers.items() if len(rows) else ():
            fits = reader.read(rows)
            chi2 = -2 * fits.values[::-1].astype(float)
            write_eazy(folder / member / own, reader.ids[rows][::-1], fits.grid, [chi2])
    return folder / "catalog", {member: folder / member for member in MEMBERS}


def read_output(out):
    """The P(z) and the summary columns of all partitions, as other programs read them, by id."""
    parts = []
    for path in out.rglob("photoz.fits"):
        if not any(name.startswith(".") for name in path.relative_to(out).parts):
            table = Table.read(path, mask_invalid=False)
            with h5py.File(path.with_name("pz.hdf5")) as file:
                assert np.array_equal(file["ancil/id"], table["id"])
                parts.append({**table.columns, "pz": file["data/yvals"][:]})
    whole = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return {name: values[np.argsort(whole["id"])] for name, values in whole.items()}


def assert_same(out, expected):
    found, expected = read_output(out), read_output(expected)
    assert list(found) == list(expected)
    assert np.array_equal(found.pop("id"), expected.pop("id"))
    peaks = expected["pz"].max(axis=1, keepdims=True)
    np.testing.assert_allclose(found.pop("pz") / peaks, expected.pop("pz") / peaks, atol=2e-4)
    # Rounding can move the mode between two nodes of the same height, and seldom does.
    assert np.isclose(found.pop("z_mode"), expected.pop("z_mode"), equal_nan=True).mean() > 0.99
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-3, err_msg=name)


def contents(folder):
    """Every file's bytes, hidden ones too, and None for each folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


class Command:
    """`photzplug ARGS` in a process of its own, which starts at once because it is forked.

    It sends itself `harm` just before its `at`-th change to the disk (or the `at`-th of those whose
    path holds `touching`). `file_limit` is the largest file it may write.
    """

    def __init__(self, *args, **plan):
        self._pipe, theirs = _context().Pipe(duplex=False)
        self.process = _context().Process(
            target=_run, args=([str(arg) for arg in args], theirs), kwargs=plan, daemon=True
        )
        self.process.start()
        theirs.close()

    def wait(self):
        self.err = ""
        try:
            while self._pipe.poll(60):
                self.err += self._pipe.recv()
        except EOFError:
            self.process.join(60)
        self.status = self.process.exitcode
        self.process.kill()
        return self


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    packages = (photzplug, photzplug.plugins)
    found = (m.name for p in packages for m in pkgutil.walk_packages(p.__path__, f"{p.__name__}."))
    unused = {"__main__", "rail", "regressor"}
    ours = [name for name in found if unused.isdisjoint(name.split("."))]
    theirs = ["astropy.table", "pyarrow.parquet", "pytest", "scipy.optimize", "scipy.stats"]
    context.set_forkserver_preload([*ours, *theirs, "filelock", "rich.table"])
    return context


class _Sender:
    def __init__(self, pipe):
        self.pipe = pipe

    def write(self, text):
        self.pipe.send(text + "")

    def flush(self):
        pass

    def isatty(self):
        return False


def _run(args, pipe, harm=signal.SIGKILL, at=None, touching="", file_limit=None):
    changes = 0

    def count(event, details):
        nonlocal changes
        if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir") and touching in str(details):
            changes += 1
            if changes == at:
                os.kill(os.getpid(), harm)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdout = sys.stderr = _Sender(pipe)
    sys.dont_write_bytecode = True
    sys.addaudithook(count)
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    main(args)

"""Outputs and HDF5 inputs on cluster file systems whose flock fails."""

import errno
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from pz_reading import EXAMPLES, open_pz, read_all

from photzplug import OutputError
from photzplug.storage import locking
from photzplug.storage.staging import sign, staged_folder

fcntl = pytest.importorskip("fcntl")

LEASE_SECONDS = 1.0
FIRST_RUN = f"""
import fcntl, pathlib, socket, sys
def flock(*args):
    raise OSError(int(sys.argv[2]), "no flock")
fcntl.flock = flock
if sys.argv[3] == "another":
    socket.gethostname = lambda: "another"
from photzplug.storage import locking, staging
locking.LEASE_SECONDS = {LEASE_SECONDS}
with staging.staged_folder(pathlib.Path(sys.argv[1]), ["a"], {{"seed": 1}}, False) as stage:
    (stage.folder / "a").write_text("begun")
    print(flush=True)
    input()
"""


@contextmanager
def first_run(*args):
    command = [sys.executable, "-P", "-c", FIRST_RUN, *map(str, args)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("code", "machine"),
    [(524, "this"), (errno.ENOLCK, "this"), (errno.ENOSYS, "this"), (524, "another")],
)
def test_a_second_run_is_refused_and_a_killed_one_resumes(tmp_path, monkeypatch, code, machine):
    def flock(*args):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locking, "LEASE_SECONDS", LEASE_SECONDS)
    out = tmp_path / "out"
    with first_run(out, code, machine) as process:
        if machine == "this":
            process.send_signal(signal.SIGSTOP)  # A run that is only suspended keeps its folder.
        with (
            pytest.raises(OutputError, match="another run is writing"),
            staged_folder(out, ["a"], {"seed": 1}, True),
        ):
            pass
    with staged_folder(out, ["a"], {"seed": 1}, False) as stage:
        assert stage.has_work
        sign(stage)
    assert (out / "a").read_text() == "begun"
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("example", ["qp-interp", "eazy-py-hdf5", "bpz-hdf5", "own"])
def test_hdf5_files_are_read_without_taking_a_lock(tmp_path, example):
    path = EXAMPLES[example][1](tmp_path)
    with path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # HDF5's own flock would now fail.
        assert read_all(open_pz(path)).present.all()

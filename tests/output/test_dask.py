"""A real `dask scheduler` and two `dask worker` processes, on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from job_helpers import (
    Command,
    assert_same,
    external_options,
    members_of,
    quick_field,
    wait_until,
    write_partitions,
)

import photzplug
from photzplug import InputError, Job
from photzplug.output import cluster as on_cluster

distributed = pytest.importorskip("distributed")

PLUGIN = '''
import os, signal
from dataclasses import dataclass
from pathlib import Path

import photzplug


@dataclass
class Falling(photzplug.Prior):
    """Records who evaluates it, and kills the first process to find the file `doom`."""

    name = "falling"

    def evaluate(self, sources, grid):
        here = Path(__file__).parent
        (here / f"{os.getpid()}.pid").touch()
        try:
            (here / "doom").unlink()
        except FileNotFoundError:
            return (1 + grid.z) ** -2
        os.kill(os.getpid(), signal.SIGKILL)


@photzplug.hookimpl
def photzplug_priors():
    return [Falling]
'''


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, processes = tmp_path_factory.mktemp("cluster"), []
    listing = folder / "scheduler.json"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(*args):
        command = [sys.executable, "-m", "dask", *args, *local, "--scheduler-file", listing]
        with (folder / f"{len(processes)}.log").open("w") as log:
            processes.append(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        wait_until(lambda: listing.exists() and listing.read_text().endswith("}"))
        address = json.loads(listing.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield SimpleNamespace(address=address, client=client, workers=processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def local(tmp_path_factory, demo_field):
    folder = tmp_path_factory.mktemp("local")
    Job(folder / "run").run(quick_field(demo_field, folder / "field.toml"))
    Job(folder / "merge").merge(members_of(demo_field))
    write_partitions(demo_field, folder, ["a.parquet", "b.parquet", "c.parquet"])
    return folder


def test_each_command_through_the_scheduler_option(cluster, local, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(local)  # the workers are elsewhere
    members = {"stellar": "stellar", "active": "active/*.pz"}
    commands = [
        ("run", ["run", "field.toml", "--chunk-size", 100]),
        ("run", ["predict", "run", "catalog", *external_options(members)]),
        ("merge", ["merge", *members.values()]),
    ]
    for expected, args in commands:
        cli(*args, "--scheduler", cluster.address, "-o", tmp_path / args[0])
        assert_same(tmp_path / args[0], local / expected)


def test_a_client_with_tables_in_memory(cluster, local, demo_field, tmp_path):
    from astropy.table import Table

    table, model = Table.read(demo_field.with_name("catalog.fits")), photzplug.load(local / "run")
    Job(tmp_path, client=cluster.client, chunk_rows=77).predict(
        model, table, members_of(demo_field)
    )
    assert_same(tmp_path, local / "run")


def test_a_workers_input_error_comes_back_as_it_is(cluster, demo_field, tmp_path):
    members = write_partitions(demo_field, tmp_path, ["a.fits", "b.fits", "c.fits"])[1]
    os.truncate(members["active"] / "b.pz", 1000)
    with pytest.raises(InputError, match=r"b\.pz is damaged, cut short"):
        Job(tmp_path / "out", client=cluster.client).merge(members)
    assert not (tmp_path / "out").exists()


def test_no_scheduler(cli, demo_field, tmp_path, monkeypatch):
    monkeypatch.setattr(on_cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        done = cli("run", demo_field, "--scheduler", address, "-o", tmp_path / "out", expect=2)
    assert "no Dask scheduler answers" in done.err and not list(tmp_path.iterdir())


def test_a_plugin_file_and_a_killed_worker(cluster, local, demo_field, tmp_path):
    """It comes last, as the cluster then has one worker."""
    plugin = tmp_path / "falling.py"
    plugin.write_text(PLUGIN)
    members = {name: local / name for name in members_of(demo_field)}
    field = quick_field(demo_field, tmp_path / "field.toml", local / "catalog", members)
    field.write_text(field.read_text() + '\n[prior]\nplugin = "falling"\n')

    def photzplug_with_plugin(*args):
        return Command(*args, "--plugin", plugin).wait()

    assert photzplug_with_plugin("run", field, "-o", tmp_path / "local").status == 0
    (tmp_path / "doom").touch()
    args = ["predict", tmp_path / "local", local / "catalog", "--scheduler", cluster.address]
    done = photzplug_with_plugin(*args, "-o", tmp_path / "out", "--chunk-size", "50")
    assert done.status == 0, done.err
    assert_same(tmp_path / "out", tmp_path / "local")
    assert {worker.poll() for worker in cluster.workers} == {None, -signal.SIGKILL}
    assert all((tmp_path / f"{worker.pid}.pid").exists() for worker in cluster.workers)

    plugin.write_text(PLUGIN.replace("** -2", "** -3"))
    stale = photzplug_with_plugin(*args, "-o", tmp_path / "stale")
    assert stale.status == 2 and "restart" in stale.err

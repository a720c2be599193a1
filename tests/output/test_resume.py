"""Runs that are killed, interrupted, short of disk, or in each other's way."""

import errno
import json
import os
import shutil
import signal
import time
from itertools import count
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from job_helpers import (
    Command,
    assert_same,
    contents,
    members_of,
    quick_field,
    read_output,
    wait_until,
    write_partitions,
)

import photzplug
from photzplug import InputError, OutputError
from photzplug.output.pz_file import PzFile
from photzplug.storage import staging

SMALL_PARTS = ("--chunk-size", 100, "--workers", 2)


@pytest.fixture(scope="module")
def commands(tmp_path_factory, demo_field, cli):
    """Each command's arguments, less its folder, and the output of an undisturbed run."""
    folder = tmp_path_factory.mktemp("undisturbed")
    field = quick_field(demo_field, folder / "field.toml")
    parts = write_partitions(demo_field, folder, ["a.fits", "b.fits", "c.fits"])[1]
    arguments = {
        "run": ["run", field],
        "predict": ["predict", folder / "run", demo_field.with_name("catalog.fits")],
        "merge": ["merge", *members_of(demo_field).values()],
        "partitions": ["merge", *parts.values()],
        "ten rows": ["merge", *(member / "b.pz" for member in parts.values())],
    }
    for name, args in arguments.items():
        cli(*args, *SMALL_PARTS, "-o", folder / name)
    return {name: ([*args, *SMALL_PARTS], folder / name) for name, args in arguments.items()}


@pytest.fixture(scope="module")
def earlier(tmp_path_factory, demo_field, cli):
    """A different output, with a user's own files beside it."""
    out = tmp_path_factory.mktemp("earlier") / "out"
    cli("convert", members_of(demo_field)["stellar"], "-o", out, "--summary", "parquet")
    return add_own_files(out)


def add_own_files(out):
    (out / "plots").mkdir(parents=True)
    for name in ("notes.txt", ".hidden", "plots/pz.hdf5"):
        (out / name).write_text(name)
    return out


def prepare(tmp_path, target, earlier):
    """The output folder, the options that it needs, and the user's files in it."""
    out = tmp_path / "out"
    shutil.rmtree(out, ignore_errors=True)
    if target == "new":
        return out, ["-o", out], {}
    own = contents(add_own_files(out))
    if target == "existing":
        return out, ["-o", out], own
    shutil.copytree(earlier, out, dirs_exist_ok=True)
    return out, ["-o", out, "--overwrite"], own


def check_wreck_and_repeat(cli, args, expected, out, options, own, earlier):
    wreck, signed = contents(out), out / "provenance.json"
    assert own.items() <= wreck.items()
    is_new = signed.exists() and wreck[signed.name] != (earlier / signed.name).read_bytes()
    if is_new:
        assert_same(out, expected)
    elif signed.exists():
        assert contents(earlier).items() <= wreck.items()
    elif "--overwrite" in options:  # cut off between two renames: nothing is lost
        assert set(contents(earlier).values()) <= set(wreck.values())
    elif not own:
        assert not out.exists()
    again = cli(*args, *options, expect=None if is_new else 0)
    assert again.status == 0 or "already holds" in again.err
    assert_same(out, expected)
    assert set(contents(out)) == {*contents(expected), *own}
    assert own.items() <= contents(out).items()
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("target", ["new", "existing", "overwrite"])
def test_sigkill_at_each_step_of_publishing(commands, earlier, cli, tmp_path, target):
    args, expected = commands["ten rows"]
    args = args[: -len(SMALL_PARTS)]
    for step in count(1):
        out, options, own = prepare(tmp_path, target, earlier)
        hurt = Command(*args, *options, at=step, touching="finished").wait()
        if hurt.status == 0:
            break
        assert hurt.status == -signal.SIGKILL
        check_wreck_and_repeat(cli, args, expected, out, options, own, earlier)
    assert step > 4


@pytest.mark.parametrize("target", ["new", "existing", "overwrite"])
@pytest.mark.parametrize("name", ["predict", "merge", "run", "partitions"])
def test_sigkill_at_random_moments(commands, earlier, cli, tmp_path, name, target):
    args, expected = commands[name]
    rng = np.random.default_rng(list(f"{name} {target}".encode()))
    out, options, own = prepare(tmp_path, target, earlier)
    assert Command(*args, *options, at=rng.integers(1, 30)).wait().status == -signal.SIGKILL
    # The second blow comes from outside, and so can land in the middle of a write.
    second = Command(*args, *options)
    time.sleep(rng.uniform(0.02, 0.2))
    second.process.kill()
    assert second.wait().status in (0, -signal.SIGKILL) or "already holds" in second.err
    check_wreck_and_repeat(cli, args, expected, out, options, own, earlier)


@pytest.mark.parametrize("name", ["run", "partitions"])
def test_sigint_keeps_the_work_done(commands, cli, tmp_path, name, monkeypatch):
    (args, expected), out = commands[name], tmp_path / "out"
    plan = {"at": 2, "touching": "done.json"} if name == "partitions" else {"at": 4}
    plan = {"touching": "npz", "harm": signal.SIGINT} | plan
    hurt = Command(*args, "--workers", 1, "-o", out, **plan).wait()
    assert hurt.status == 130 and "Traceback" not in hurt.err and not out.exists()
    monkeypatch.setattr("photzplug.fitting.fit", None)
    assert "Resuming" in cli(*args, "-o", out).out
    assert_same(out, expected)


@pytest.mark.parametrize("limit", [100, 3000, 20_000, 1_000_000])
def test_a_file_size_limit_is_one_clear_error(commands, earlier, cli, tmp_path, limit):
    args, expected = commands["predict"]
    out, options, own = prepare(tmp_path, "overwrite", earlier)
    hurt = Command(*args, *options, file_limit=limit).wait()
    assert hurt.status == 2, hurt.err
    assert "cannot be written: File too large" in hurt.err and "Traceback" not in hurt.err
    assert contents(earlier).items() <= contents(out).items()
    check_wreck_and_repeat(cli, args, expected, out, options, own, earlier)


def interrupt(monkeypatch, work, from_row=300):
    """Let the disk fill up part of the way through `work`."""
    write = PzFile.write

    def until_full(self, start, pdfs):
        if start >= from_row:
            raise OSError(errno.ENOSPC, "full")
        return write(self, start, pdfs)

    with monkeypatch.context() as patch, pytest.raises(OutputError, match="No space left"):
        patch.setattr(PzFile, "write", until_full)
        work()


def test_an_output_that_cannot_fit_is_refused_at_once(commands, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=500_000))
    args = [*commands["merge"][0], "-o", tmp_path / "out"]
    assert "--pz compact" in cli(*args, expect=2).err
    cli(*args, "--overwrite", "--pz", "compact")


@pytest.mark.parametrize("damage", ["rows", "mark"])
def test_parts_lost_in_a_crash_are_made_again(commands, demo_field, tmp_path, monkeypatch, damage):
    job, members = photzplug.Job(tmp_path / "out", chunk_rows=100), members_of(demo_field)
    interrupt(monkeypatch, lambda: job.merge(members))
    if damage == "rows":
        with next(tmp_path.rglob("pz.hdf5")).open("r+b") as file:
            file.seek(400_000)
            file.write(bytes(8192))
    else:
        os.truncate(next(tmp_path.rglob("100.npz")), 500)
    job.merge(members)
    assert_same(tmp_path / "out", commands["merge"][1])


@pytest.mark.parametrize("change", ["catalog.fits", "photz.zout", "model", "outputs", "input"])
def test_a_changed_run_is_not_resumed(commands, demo_field, tmp_path, monkeypatch, change):
    field = shutil.copytree(demo_field.parent, tmp_path / "field") / "field.toml"
    model, members = photzplug.load(commands["run"][1]), members_of(field)
    settings = {"out": tmp_path / "out", "chunk_rows": 100}

    def predict(**more):
        photzplug.Job(**settings, **more).predict(model, field.with_name("catalog.fits"), members)

    interrupt(monkeypatch, predict)
    if change == "model":
        model.coverage.typical_magnitude += 1
    elif change == "outputs":
        settings["output"] = {"summary": "parquet"}
    elif change == "input":
        members = members_of(demo_field)
    else:
        os.utime(next(field.parent.rglob(change)), (1, 1))
    with pytest.raises(OutputError, match=f"cannot be resumed because .*{change} changed"):
        predict()
    assert list(tmp_path.rglob("100.npz"))
    predict(overwrite=True)
    assert np.array_equal(
        photzplug.read_result(tmp_path / "out").ids, read_output(commands["run"][1])["id"]
    )


def test_input_that_changes_during_the_run_is_not_published(demo_field, tmp_path):
    members = members_of(shutil.copytree(demo_field.parent, tmp_path / "field") / "field.toml")

    class Meddler(photzplug.Progress):
        def track(self, items, total, label):
            os.utime(members["active"], (time.time(), total))
            return items

    with pytest.raises(OutputError, match="changed while it was being read"):
        photzplug.Job(tmp_path / "out", progress=Meddler(), chunk_rows=7000).merge(members)
    assert list(tmp_path.iterdir()) == [tmp_path / "field"]


def test_long_work_outlives_a_faulty_partition(commands, demo_field, cli, tmp_path, monkeypatch):
    members = write_partitions(demo_field, tmp_path, ["a.fits", "b.fits", "c.fits"])[1]
    job, faulty = photzplug.Job(tmp_path / "out", workers=1), members["active"] / "c.zout"
    whole = faulty.read_bytes()
    faulty.write_bytes(whole.replace(b"\n599 ", b"\n600 "))  # which shows only in the join
    with pytest.raises(InputError, match="600"):
        job.merge(members)
    assert not list(tmp_path.glob("*out*"))
    monkeypatch.setattr(staging, "WORTH_KEEPING_SECONDS", 0)
    with pytest.raises(InputError):
        job.merge(list(members.values()))
    faulty.write_bytes(whole)
    assert "1 of 3 partitions remain" in cli("merge", *members.values(), "-o", job.out).out
    assert_same(job.out, commands["merge"][1])


@pytest.mark.parametrize("target", ["new", "existing"])
def test_two_runs_cannot_write_one_folder(commands, earlier, cli, tmp_path, target):
    args, expected = commands["merge"]
    out, options, _ = prepare(tmp_path, target, earlier)
    first = Command(*args, *options, harm=signal.SIGSTOP, at=3, touching="npz")
    process = psutil.Process(first.process.pid)
    try:
        wait_until(lambda: process.status() == psutil.STATUS_STOPPED)
        assert "another run is writing" in cli(*args, *options, "--overwrite", expect=2).err
    finally:
        process.resume()
    assert first.wait().status == 0
    assert_same(out, expected)


def test_overwriting_takes_only_what_we_wrote(commands, cli, tmp_path):
    out = shutil.copytree(commands["partitions"][1], tmp_path / "out")
    (out / "parts" / "a" / "mine.txt").write_text("mine")
    cli(*commands["merge"][0], "-o", out, "--overwrite")
    kept = {"parts", "parts/a", "parts/a/mine.txt"}
    assert set(contents(out)) == {*contents(commands["merge"][1]), *kept}
    refused = cli(*commands["partitions"][0], "-o", out, "--overwrite", expect=2)
    assert "not ours to replace" in refused.err


def test_another_programs_provenance_licenses_nothing(commands, cli, tmp_path):
    (add_own_files(tmp_path) / "provenance.json").write_text(json.dumps({"files": ["notes.txt"]}))
    cli(*commands["merge"][0], "-o", tmp_path, "--overwrite")
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize("target", ["new", "existing", "overwrite"])
def test_bad_input_leaves_nothing_behind(commands, earlier, cli, tmp_path, target):
    out, options, _ = prepare(tmp_path, target, earlier)
    options = ["-o", out / "in" / "depth"] if target == "new" else options
    before = contents(tmp_path)
    cli(*commands["predict"][0], "--external", f"active={earlier}/notes.txt", *options, expect=2)
    cli(*commands["merge"][0], earlier / "missing.pz", *options, expect=2)
    assert contents(tmp_path) == before

"""A hidden work folder in which an output grows, and from which it is published at the end."""

from __future__ import annotations

import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from photzplug.errors import OutputError, PhotzplugError
from photzplug.storage.locking import locked
from photzplug.storage.names import PROVENANCE
from photzplug.storage.publishing import inventory, publish, require_room
from photzplug.storage.stamps import first_changed, stamps

WORTH_KEEPING_SECONDS = 60.0  # of work that faulty input then stops


@dataclass(frozen=True)
class Stage:
    """`folder` becomes the output, and `scratch` is deleted. Both outlive an interrupted run.

    If `published`, the same run was cut off at its very end, and there is nothing left to write.
    """

    root: Path
    published: bool = False

    @property
    def folder(self) -> Path:
        """Where the output is written."""
        return self.root / "new"

    @property
    def scratch(self) -> Path:
        """Where the work that is not published is kept."""
        return self.root / "scratch"

    @property
    def has_work(self) -> bool:
        """Whether a file of the output has been written."""
        return any(path.is_file() for path in self.folder.rglob("[!.]*"))


@contextmanager
def staged_folder(
    out: Path, names: Sequence[str], manifest: Mapping[str, Any], overwrite: bool
) -> Iterator[Stage]:
    """Publish what is written in a stage, once the block ends without an error.

    Args:
        out: The output folder.
        names: The entries that may be written.
        manifest: What the run rests on. An unfinished run is taken up again if it has one, and that
            and its recorded files are unchanged.
        overwrite: Whether to replace an earlier output.

    Yields:
        The stage.
    """
    out = out.expanduser().resolve()
    with _as_output_error(out), _work_folder(out) as work:
        finished = Stage(work / "finished")
        if finished.root.exists():
            publish(finished.folder, out)
            same = manifest and (out / PROVENANCE).exists() and not _change(finished, manifest)
            _delete(finished)
            if same:
                yield replace(finished, published=True)
                return
        require_room(out, names, overwrite)
        stage = _resume_or_start(work, out, manifest, overwrite)
        resumed, started = stage.has_work, time.monotonic()
        try:
            yield stage
        except BaseException as error:
            faulty = isinstance(error, PhotzplugError) and not isinstance(error, OutputError)
            brief = not resumed and time.monotonic() - started < WORTH_KEEPING_SECONDS
            if (faulty and brief) or not (manifest and stage.has_work):
                _delete(stage)
            raise
        if changed := _changed_file(stage):
            _delete(stage)
            raise OutputError(f"{changed} changed while it was being read; run again")
        require_room(out, names, overwrite)
        stage.root.rename(finished.root)
        publish(finished.folder, out)
        _delete(finished)


@contextmanager
def staged_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A temporary path that takes the place of `path`, which may exist only with `overwrite`."""
    require_absent(path, overwrite)
    with _as_output_error(path), _making(path.parent), replacing(path) as temporary:
        yield temporary
        require_absent(path, overwrite)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """As `staged_file` for a `path` in a stage: it makes no folder, and lets `OSError` through."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def require_absent(path: Path, overwrite: bool) -> None:
    """Refuse a `path` that is a folder, or that exists unless asked to `overwrite`."""
    if path.is_dir():
        raise OutputError(f"{path} is a folder; give the name of a file")
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists; pass --overwrite to replace it")


def write_json(path: Path, content: Any) -> None:
    """Write `content` to `path`, whole or not at all."""
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """The content of the JSON file at `path`."""
    return json.loads(path.read_text(encoding="utf-8"))


def sign(stage: Stage, **facts: Any) -> None:
    """Record `facts` on how `stage` was made, and the entries that a later run may replace."""
    for leftover in list(stage.folder.rglob(".*")):
        leftover.unlink()
    write_json(stage.folder / PROVENANCE, inventory(stage.folder) | facts)


def record_files(folder: Path, paths: Iterable[Path]) -> None:
    """Note, in a `folder` directly under `scratch`, the `paths` that its work rests on."""
    folder.mkdir(exist_ok=True)
    if not (folder / "files.json").exists():
        write_json(folder / "files.json", stamps(paths))


@contextmanager
def _work_folder(out: Path) -> Iterator[Path]:
    """The folder, locked. It goes once it holds nothing else."""
    if out.exists() and not out.is_dir():
        raise OutputError(f"{out} is a file; the output must be a folder")
    work = out.parent / f".{out.name}.partial"
    # A folder that exists may be a mount, or the only place that the user can write.
    work = out / ".partial" if out.is_dir() and not work.exists() else work
    with _making(work.parent):
        work.mkdir(exist_ok=True)
        try:
            with locked(work, out):
                yield work
        finally:
            with suppress(OSError):
                work.rmdir()


@contextmanager
def _making(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and take back those that an error leaves empty."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            for path in made:
                path.rmdir()
        raise


def _resume_or_start(work: Path, out: Path, manifest: Mapping[str, Any], overwrite: bool) -> Stage:
    # Each attempt has its own path, so a Dask worker still busy with an earlier one cannot write.
    stage = Stage(work / f"attempt-{uuid.uuid4().hex[:12]}")
    for earlier in map(Stage, list(work.glob("attempt-*"))):
        if manifest and (earlier.root / "manifest.json").exists() and earlier.has_work:
            if not (change := _change(earlier, manifest)):
                earlier.root.rename(stage.root)
                return stage
            if not overwrite:
                raise OutputError(
                    f"{out} has an unfinished run, which cannot be resumed because {change} "
                    "changed. Pass --overwrite to start again"
                )
        _delete(earlier)
    for folder in (stage.root, stage.folder, stage.scratch):
        folder.mkdir()
    write_json(stage.root / "manifest.json", manifest)
    return stage


def _change(stage: Stage, manifest: Mapping[str, Any]) -> str | None:
    """What differs between this run and the one that made the stage."""
    try:
        before, now = read_json(stage.root / "manifest.json"), json.loads(json.dumps(manifest))
        keys = [key for key in now if before.get(key) != now[key]]
        return f"the {keys[0]}" if keys else _changed_file(stage)
    except (FileNotFoundError, ValueError):
        return "its record"


def _changed_file(stage: Stage) -> str | None:
    changes = (first_changed(read_json(path)) for path in stage.scratch.glob("*/files.json"))
    return next(filter(None, changes), None)


def _delete(stage: Stage) -> None:
    """The manifest goes first, so that half a stage is never resumed."""
    (stage.root / "manifest.json").unlink(missing_ok=True)
    shutil.rmtree(stage.root, ignore_errors=True)


@contextmanager
def _as_output_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"{path} cannot be written: {cause}") from error

"""A hidden work folder in which an output grows, and from which it is published at the end."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from photzplug.errors import OutputError, PhotzplugError

PROVENANCE = "provenance.json"


@dataclass(frozen=True)
class Stage:
    """`folder` becomes the output, and `scratch` is deleted. Both outlive an interrupted run."""

    folder: Path
    scratch: Path


@contextmanager
def staged_folder(
    out: Path, names: Sequence[str], manifest: Mapping[str, Any], overwrite: bool
) -> Iterator[Stage]:
    """Publish to `out` what is written in the stage, which may be the entries in `names`.

    An unfinished run is taken up again if its `manifest` and its recorded files are unchanged.
    """
    from filelock import FileLock, Timeout

    out = out.expanduser().resolve()
    work = out.parent / f".{out.name}.partial"
    # A folder that exists may be a mount, or the only place that the user can write.
    work = out / ".partial" if out.is_dir() and not work.exists() else work
    with _as_output_error(out):
        if out.exists() and not out.is_dir():
            raise OutputError(f"{out} is a file; the output must be a folder")
        work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(work / "lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise OutputError(f"another run is writing {out}") from None
    stage, keep = Stage(work / "new", work / "scratch"), True
    try:
        with _as_output_error(out):
            if (work / "publishing").exists():
                _publish(work, out)
            keep = stage.scratch.exists()
            _require_room(out, names, overwrite)
            _resume_or_start(stage, out, manifest, overwrite)
            keep = True
            try:
                yield stage
                if changed := _changed_file(stage.scratch):
                    keep = False
                    raise OutputError(f"{changed} changed while it was being read; run again")
            except PhotzplugError as error:
                # Faulty input must change before it can work, and so cannot be resumed.
                keep = keep and isinstance(error, OutputError) and any(stage.folder.iterdir())
                raise
            _require_room(out, names, overwrite)
            _publish(work, out)
            keep = False
    finally:
        if not keep:
            shutil.rmtree(work, ignore_errors=True)
        lock.release()


@contextmanager
def staged_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is written."""
    require_absent(path, overwrite)
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    with _as_output_error(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            require_absent(path, overwrite)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def require_absent(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise OutputError(f"{path} is a folder; give the name of a file")
    if path.exists() and not overwrite:
        raise OutputError(f"{path} exists; pass --overwrite to replace it")


def write_json(path: Path, content: Any) -> None:
    with staged_file(path, overwrite=True) as temporary:
        temporary.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def sign(stage: Stage, **facts: Any) -> None:
    """Record how the output was made, and its entries: a later run replaces these and no others."""
    for leftover in stage.folder.glob(".*"):
        leftover.unlink()
    files = sorted({PROVENANCE, *(entry.name for entry in stage.folder.iterdir())})
    write_json(stage.folder / PROVENANCE, {"files": files, **facts})


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def stamps(paths: Iterable[Path]) -> dict[str, Any]:
    """Each file's size, time and a hash of its start: enough to tell that it was replaced."""
    found: dict[str, Any] = {}
    for path in paths:
        found[str(path)] = None
        if path.is_file():
            with path.open("rb") as file:
                status, start = os.fstat(file.fileno()), hashlib.sha256(file.read(1 << 14))
            found[str(path)] = [status.st_size, status.st_mtime_ns, start.hexdigest()]
    return found


def record_files(folder: Path, paths: Iterable[Path]) -> None:
    """Note, in a folder directly under `scratch`, the files that its work rests on."""
    if not (folder / "files.json").exists():
        write_json(folder / "files.json", stamps(paths))


def _changed_file(scratch: Path) -> str | None:
    for listing in scratch.glob("*/files.json"):
        recorded = read_json(listing)
        for name, stamp in stamps(map(Path, recorded)).items():
            if stamp != recorded[name]:
                return name
    return None


def _resume_or_start(stage: Stage, out: Path, manifest: Mapping[str, Any], overwrite: bool) -> None:
    path = stage.scratch / "manifest.json"
    if path.exists():
        before, now = read_json(path), json.loads(json.dumps(manifest))
        changed = next((f"the {key}" for key in now if before.get(key) != now[key]), None)
        if not (changed := changed or _changed_file(stage.scratch)):
            return
        if not overwrite and any(stage.folder.iterdir()):
            raise OutputError(
                f"{out} has an unfinished run, which cannot be resumed because {changed} changed. "
                "Pass --overwrite to start again"
            )
        path.unlink()
    for folder in (stage.folder, stage.scratch):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    write_json(path, manifest)


def _earlier_entries(out: Path) -> list[str]:
    """What an earlier run says that it wrote here."""
    try:
        listed = read_json(out / PROVENANCE)["files"]
        return [entry.name for entry in out.iterdir() if entry.name in listed]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _require_room(out: Path, names: Sequence[str], overwrite: bool) -> None:
    earlier = _earlier_entries(out)
    taken = [name for name in names if (out / name).exists()] or earlier
    if taken and not overwrite:
        raise OutputError(
            f"{out} already holds {taken[0]}; pass --overwrite to replace that output"
        )
    for name in taken:
        if (out / name).is_dir() and name not in earlier:
            raise OutputError(f"{out / name} is in the way, and is not ours to replace; move it")


def _publish(work: Path, out: Path) -> None:
    """A new folder appears in one step. In an old one, a run cut off here finishes later."""
    new, old, marker = work / "new", work / "old", work / "publishing"
    if not out.exists():
        new.rename(out)
    elif new.exists():
        names = sorted(entry.name for entry in new.iterdir())
        if not marker.exists():
            write_json(marker, sorted({*_earlier_entries(out), *names}))
        if not (work / "cleared").exists():
            old.mkdir(exist_ok=True)
            for name in read_json(marker):
                if os.path.lexists(out / name):
                    (out / name).rename(old / name)
            (work / "cleared").touch()
        for name in names:
            (new / name).rename(out / name)
    shutil.rmtree(work / "scratch", ignore_errors=True)
    shutil.rmtree(old, ignore_errors=True)
    marker.unlink(missing_ok=True)
    (work / "cleared").unlink(missing_ok=True)


@contextmanager
def _as_output_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise OutputError(f"{path} cannot be written: {cause}") from error

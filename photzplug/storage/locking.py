"""Keeping two runs out of one folder, on file systems with or without flock."""

from __future__ import annotations

import errno
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from photzplug.errors import OutputError

ENOTSUPP = 524  # Linux's own code, which Cray's DVS lets through. Python has no name for it.
NO_FLOCK = {errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, ENOTSUPP}
LEASE_SECONDS = 30.0  # A run on another machine that is silent for this long is taken for dead.


@contextmanager
def locked(work: Path, out: Path) -> Iterator[None]:
    """Hold the folder `work`, in which `out` is made. If only locks are left in it, they go."""
    from filelock import FileLock, SoftFileLease, SoftFileLock, Timeout

    with ExitStack() as held:
        try:
            try:
                held.enter_context(FileLock(work / "lock", timeout=0, fallback_to_soft=False))
            except OSError as error:
                if error.errno not in NO_FLOCK:
                    raise
                # A process id settles it at once on this machine, and a heartbeat between machines.
                held.enter_context(
                    SoftFileLock(work / f"lock.on.{socket.gethostname()}", timeout=0)
                )
                wait = 1.2 * LEASE_SECONDS
                held.enter_context(
                    SoftFileLease(work / "lock.lease", lease_duration=LEASE_SECONDS, timeout=wait)
                )
        except Timeout:
            raise OutputError(f"another run is writing {out}") from None
        try:
            yield
        finally:
            with suppress(OSError):
                entries = list(work.iterdir())
                if all(entry.name.startswith("lock") for entry in entries):
                    for entry in entries:
                        entry.unlink()

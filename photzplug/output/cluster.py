"""Running the same work as the threads do on Dask workers, which must share the file system."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from photzplug.errors import ConfigError, OutputError, import_extra
from photzplug.parallel import one_blas_thread
from photzplug.registry import registry

_reviving = threading.Lock()


@contextmanager
def connect(address: str) -> Iterator[Any]:
    distributed = import_extra("distributed", "dask", "Running on a Dask scheduler")
    try:
        client = distributed.Client(address, set_as_default=False, timeout=15)
    except (OSError, ValueError) as error:
        raise ConfigError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client


def map_on_cluster(work: Callable[[Any], Any], items: Sequence[Any], client: Any) -> Iterator[Any]:
    """Results as they finish. Dask gives the tasks of a worker that dies to another."""
    import cloudpickle
    from distributed import KilledWorker, as_completed

    # As a task of its own, the work crosses the network once per worker, and survives any of them.
    payload = client.submit(bytes, cloudpickle.dumps(work), pure=False)
    files = tuple(registry.files)
    futures = client.map(
        _run, [cloudpickle.dumps(item) for item in items], payload=payload, files=files, pure=False
    )
    try:
        for future in as_completed(futures, loop=client.loop):
            yield future.result()
    except KilledWorker as error:
        raise OutputError(
            "Dask workers keep dying, perhaps for lack of memory; run again to resume"
        ) from error
    finally:
        client.cancel([payload, *futures])


def _run(item: bytes, payload: bytes, files: tuple[Path, ...]) -> Any:
    with _reviving:
        work = _revive(payload, files)
    with one_blas_thread():
        return work(pickle.loads(item))


@lru_cache(maxsize=1)
def _revive(payload: bytes, files: tuple[Path, ...]) -> Callable[[Any], Any]:
    """Plugins from local files must be loaded before what refers to them."""
    for path in files:
        registry.load_file(path)
    return pickle.loads(payload)

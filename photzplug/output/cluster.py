"""Running the same work as the threads do on Dask workers, which must share the file system."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from photzplug.errors import ConfigError, OutputError, PluginError, import_extra
from photzplug.parallel import Progress, one_blas_thread
from photzplug.plugin_host.registry import registry

CONNECT_SECONDS = 15

_reviving = threading.Lock()
_plugin_sources: dict[Path, bytes] = {}  # as this worker loaded them


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A Dask client of the scheduler at `address`, which is closed afterwards."""
    distributed = import_extra("distributed", "dask", "Running on a Dask scheduler")
    try:
        client = distributed.Client(address, set_as_default=False, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ConfigError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        yield client


@dataclass(frozen=True)
class _Needs:
    """What a worker must share with the client to give the same results."""

    folder: Path
    version: str
    plugins: tuple[tuple[Path, bytes], ...]

    def meet(self) -> None:
        if (own := version("photzplug")) != self.version:
            raise OutputError(f"a Dask worker has photzplug {own}; give it {self.version}")
        for path in (self.folder, *(path for path, _ in self.plugins)):
            if not path.exists():
                raise OutputError(
                    f"a Dask worker cannot see {path}. Workers must share the inputs, the plugin "
                    "files and the output folder, under the same paths"
                )
        for path, source in self.plugins:
            registry.load_file(path)
            if _plugin_sources.setdefault(path, source) != source:
                raise PluginError(f"{path} changed since a Dask worker loaded it; restart them")


def map_on_cluster(
    work: Callable[[Any], Any], items: Sequence[Any], client: Any, folder: Path, progress: Progress
) -> Generator[Any]:
    """Call `work` on each item. Dask gives the tasks of a worker that dies to another.

    Args:
        work: A function of one item.
        items: The tasks.
        client: A Dask client.
        folder: The output's, which every worker must see.
        progress: Is told if there is no worker yet.

    Yields:
        The results, as they finish.
    """
    import cloudpickle
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        progress.note("Waiting for Dask workers.")
    plugins = tuple((path, path.read_bytes()) for path in registry.files)
    needs = _Needs(folder, version("photzplug"), plugins)
    # As a task of its own, the work crosses the network once per worker, and survives any of them.
    payload = client.submit(bytes, cloudpickle.dumps((needs, cloudpickle.dumps(work))), pure=False)
    # In order, since a compressed table is quick to read only forwards.
    unfinished = {
        client.submit(_run, cloudpickle.dumps(item), payload, pure=False, priority=-place)
        for place, item in enumerate(items)
    }
    try:
        for future in as_completed(unfinished, loop=client.loop):
            result = future.result()
            # Dask would repeat a task whose result was still wanted when its worker died.
            unfinished.remove(future)
            future.release()
            yield result
    except KilledWorker as error:
        raise OutputError(
            "Dask workers keep dying, perhaps for lack of memory; run again to resume"
        ) from error
    except CancelledError as error:
        raise OutputError("the Dask scheduler dropped the work; run again to resume") from error
    finally:
        with suppress(OSError):
            for future in (payload, *unfinished):
                future.release()


def _run(item: bytes, payload: bytes) -> Any:
    with _reviving:
        work = _revive(payload)
    with one_blas_thread():
        return work(pickle.loads(item))


@lru_cache(maxsize=1)
def _revive(payload: bytes) -> Callable[[Any], Any]:
    """Plugins from local files must be loaded before what refers to them."""
    needs, work = pickle.loads(payload)
    needs.meet()
    return pickle.loads(work)

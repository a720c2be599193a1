"""Running work on threads, and telling the caller how it is going."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from photzplug.errors import ConfigError

T = TypeVar("T")
R = TypeVar("R")


class Progress:
    """Receives the notes and the progress of a long job, and ignores them.

    To show or log them, pass an instance of a subclass as `progress` to `fit` or `Job`.
    """

    def note(self, text: str) -> None:
        """Receive a remark on what the job found or decided.

        Args:
            text: A sentence for the user.
        """

    def track(self, items: Iterable[T], total: int, label: str) -> Iterable[T]:
        """Follow one stage of the job, as a progress bar would.

        Args:
            items: The steps of the stage.
            total: How many there are.
            label: The stage's name.

        Returns:
            The same items, in order.
        """
        return items


def usable_cores() -> int:
    """The number of cores that this process is allowed to run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_of(workers: int | None) -> int:
    """The number of workers, where None means every usable core. Below 1 is a `ConfigError`."""
    if workers is not None and workers < 1:
        raise ConfigError(f"workers must be at least 1, not {workers}")
    return workers or usable_cores()


def map_on_threads(work: Callable[[T], R], items: Iterable[T], workers: int | None) -> Generator[R]:
    """Apply a function on several threads, with one BLAS thread each.

    Few items are started ahead, so an error or an interrupt stops the work soon.

    Args:
        work: The function.
        items: Its arguments.
        workers: The number of threads, or None for every usable core. With 1, the calling thread
            does the work, and BLAS is left as it is.

    Yields:
        The results, in the order of the items.

    Raises:
        ConfigError: If `workers` is below 1.
    """
    if (workers := count_of(workers)) == 1:
        yield from map(work, items)
        return
    pool, pending = ThreadPoolExecutor(workers), deque[Future[R]]()
    with one_blas_thread():
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 4 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def map_by_kind(
    work: Callable[[T], R],
    queues: Sequence[Sequence[T]],
    workers: int | None,
    is_held_up: Callable[[T], bool],
) -> Generator[tuple[T, R]]:
    """As `map_on_threads`, but the threads are spread over several kinds of work.

    One kind may hold Python's lock, and it then runs best beside another.

    Args:
        work: The function.
        queues: The items of each kind, in the order in which they must start.
        workers: The number of threads, or None for every usable core.
        is_held_up: Whether an item would now wait for another. It is then put off if it can be.

    Yields:
        Each item and its result, in no fixed order.
    """
    left, running, lock = [deque(queue) for queue in queues], [0] * len(queues), threading.Lock()

    def rank(kind: int) -> tuple[bool, int, int]:
        return is_held_up(left[kind][0]), running[kind], len(queues[kind]) - len(left[kind])

    def take_one(_: int) -> tuple[T, R]:
        with lock:
            kind = min((kind for kind, queue in enumerate(left) if queue), key=rank)
            item = left[kind].popleft()
            running[kind] += 1
        try:
            return item, work(item)
        finally:
            with lock:
                running[kind] -= 1

    return map_on_threads(take_one, range(sum(map(len, queues))), workers)


_lock, _limits, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread in this context.

    The limit is process-wide, so the first caller sets it and the last one lifts it.
    """
    global _holders
    with _lock:
        if not _holders:
            from threadpoolctl import threadpool_limits

            # Only a loaded library can be limited, unless it is bound to start with one thread.
            if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
                import scipy.linalg.cython_blas  # noqa: F401

            _limits.enter_context(threadpool_limits(1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limits.close()

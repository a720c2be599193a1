"""Sharing work that holds Python's lock, such as drawing, with other processes.

They are new interpreters, so nothing is forked and the user's script is not run again. They only
ever save time: whatever they do not take, or fail at, is done by the calling thread.
"""

from __future__ import annotations

import gc
import os
import pickle
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

_START = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as own; own.serve(sys.argv[1])"
_BUFFER_BYTES = 1 << 20  # A thread waits its turn for Python's lock after each read.


@dataclass
class _Task:
    work: Callable[[Any, Any], Any]
    shared: Any
    pickled: bytes
    item: Any
    results: list[Any] = field(default_factory=list)  # empty until it is done
    tried: threading.Event = field(default_factory=threading.Event)

    def run(self) -> None:
        self.tried.set()
        self.results.append(self.work(self.shared, self.item))


class Subprocesses(ExitStack):
    """Processes that start at once, and are killed at the end of a `with` block.

    Args:
        count: How many. With none, the calling thread does all the work.
        warm_up: A function that they call while they wait for work, as "module:name".
    """

    def __init__(self, count: int = 0, warm_up: str = "") -> None:
        super().__init__()
        self._waiting = SimpleQueue[_Task | None]()
        self._threads: list[threading.Thread] = []
        self.callback(self._join)
        with suppress(OSError):  # No more processes are allowed.
            for _ in range(count if sys.executable else 0):
                self._start(warm_up)

    def submit(
        self, work: Callable[[S, T], R], shared: S, items: Sequence[T]
    ) -> list[Callable[[], R]]:
        """Start on `work(shared, item)` for each item. The arguments and result must pickle.

        Returns:
            For each item, a function that gives its result, and joins in the work until then.
        """
        pickled = pickle.dumps(shared, pickle.HIGHEST_PROTOCOL) if self._threads else b""
        tasks = [_Task(work, shared, pickled, item) for item in items]
        for task in tasks:
            self._waiting.put(task)
        return [partial(self._result, task) for task in tasks]

    def _result(self, task: _Task) -> Any:
        with suppress(Empty):
            while not task.tried.is_set() and (other := self._waiting.get_nowait()):
                other.run()
        task.tried.wait()
        if not task.results:
            task.run()  # If it fails here too, the caller gets the error itself.
        return task.results[0]

    def _start(self, warm_up: str) -> None:
        ours, theirs = socket.socketpair()
        self.enter_context(ours)
        with theirs:
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, warm_up, *map(str, sys.path)],
                stdin=theirs.fileno(),
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        self.enter_context(process)
        self.callback(process.kill)
        self._threads.append(threading.Thread(target=self._feed, args=[ours], daemon=True))
        self._threads[-1].start()

    def _feed(self, line: socket.socket) -> None:
        """Hand tasks to one process, from when it is ready until it first fails."""
        sent = None
        with suppress(Exception), line, line.makefile("rb", _BUFFER_BYTES) as answers:
            pickle.load(answers)
            while task := self._waiting.get():
                try:
                    news = None if task.pickled is sent else task.pickled
                    line.sendall(pickle.dumps((task.work, news, task.item)))
                    sent = task.pickled
                    task.results.append(pickle.load(answers))
                finally:
                    task.tried.set()

    def _join(self) -> None:
        for _ in self._threads:
            self._waiting.put(None)
        for thread in self._threads:
            thread.join()


def serve(warm_up: str) -> None:
    """The other process's loop. It ends with an error when its parent is gone."""
    gc.disable()  # Imports make many objects and no garbage.
    if warm_up:
        resolve_name(warm_up)()
    gc.freeze()
    gc.enable()
    line, answer, shared = socket.socket(fileno=0), None, None
    with line.makefile("rb") as requests:
        while True:
            line.sendall(pickle.dumps(answer))
            work, news, item = pickle.load(requests)
            shared = shared if news is None else pickle.loads(news)
            answer = work(shared, item)

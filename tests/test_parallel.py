import os
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from photzplug.parallel import map_by_kind
from photzplug.subprocesses import Subprocesses

WORK = """
import os, time
from pathlib import Path

def add(shared, item):
    return shared + item

def meet(shared, item):
    '''The parent waits until another process has taken an item, which then meets its fate.'''
    parent, sign, fate = shared
    if os.getpid() != parent:
        Path(sign).touch()
        exec(fate)
    deadline = time.time() + 60
    while not Path(sign).exists() and time.time() < deadline:
        time.sleep(0.01)
    return item, os.getpid()
"""


@pytest.fixture
def work(tmp_path, monkeypatch):
    (tmp_path / "shared_work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "shared_work", raising=False)
    before = psutil.Process().children(), threading.active_count()
    yield __import__("shared_work")
    assert (psutil.Process().children(), threading.active_count()) == before


@pytest.mark.parametrize("fate", ["print('noise')", "os._exit(1)", "1 / 0"])
def test_what_another_process_fails_at_is_done_here(work, tmp_path, fate):
    with Subprocesses(1) as others:
        pending = others.submit(work.meet, (os.getpid(), tmp_path / "sign", fate), range(4))
        items, ids = zip(*(result() for result in pending), strict=True)
    assert items == (0, 1, 2, 3)
    assert (tmp_path / "sign").exists()
    assert (set(ids) != {os.getpid()}) == ("print" in fate)


def test_each_item_gets_its_own_batch_s_data_and_errors_are_raised_as_they_are(work):
    with Subprocesses(2) as others:
        pending = [others.submit(work.add, shared, range(50)) for shared in (100, 200, "a")]
        time.sleep(0.3)
        assert [result() for result in pending[0] + pending[1]] == [
            *range(100, 150),
            *range(200, 250),
        ]
        with pytest.raises(TypeError, match="concatenate"):
            pending[2][0]()


def test_an_interrupt_stops_a_busy_process(work, tmp_path):
    with pytest.raises(KeyboardInterrupt), Subprocesses(1) as others:
        shared = os.getpid(), tmp_path / "sign", "time.sleep(600)"
        others.submit(work.meet, shared, [0])
        work.meet(shared, 1)
        raise KeyboardInterrupt


def test_work_goes_on_where_no_process_can_start(work, monkeypatch):
    monkeypatch.setattr(sys, "executable", str(Path("no/such/python")))
    with Subprocesses(1) as others:
        assert [result() for result in others.submit(work.add, 1, [1, 2])] == [2, 3]


def test_kinds_of_work_take_turns_unless_held_up():
    queues = [["a0", "a1", "a2"], ["b0"], ["c0", "c1"]]
    done = map_by_kind(str.upper, queues, 1, lambda item: item == "b0")
    assert list(done) == [(item, item.upper()) for item in ("a0", "c0", "a1", "c1", "a2", "b0")]


def test_a_free_thread_takes_the_kind_that_is_not_running():
    slow_may_end, started = threading.Event(), []

    def work(item):
        started.append(item)
        if item == "quick2":
            slow_may_end.set()
        assert item != "slow0" or slow_may_end.wait(60)

    list(
        map_by_kind(work, [["slow0", "slow1"], ["quick0", "quick1", "quick2"]], 2, lambda _: False)
    )
    assert started[-1] == "slow1"

"""Threads."""

import threading
import time

import pytest

from nodescout.core.parallel import batched_thread_map, side_by_side, thread_map


@pytest.mark.parametrize("count", [0, 1, 32, 33, 500])
def test_batched_calls_come_back_in_order(count):
    assert list(batched_thread_map(str, range(count))) == [str(number) for number in range(count)]


def test_threads_follow_a_limit_that_affinity_does_not_show(monkeypatch):
    def worker(_):
        time.sleep(0.001)
        return threading.get_ident()

    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert len(set(thread_map(worker, range(20)))) == 1


def test_jobs_side_by_side_each_stay_on_one_thread():
    def job(number):
        return number, set(thread_map(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}

    assert list(side_by_side(job, range(9))) == [(number, True) for number in range(9)]
    assert job(0) == (0, False)

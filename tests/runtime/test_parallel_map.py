import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fcmseg.runtime.threads import in_parallel, parallel_map, thread_count, using_threads


@given(st.integers(0, 99), st.integers(1, 9), st.integers(1, 5))
def test_spans_cover_the_range_once_and_in_order(total, grain, n_threads):
    with using_threads(n_threads):
        spans = in_parallel(range, total, grain)
    assert [item for span in spans for item in span] == list(range(total))


def test_a_thread_takes_over_the_share_of_one_that_is_held_up():
    done = threading.Semaphore(0)

    def work(item):
        if item:
            return done.release()
        return all(done.acquire(timeout=30) for _ in range(9))

    with using_threads(2):
        assert parallel_map(work, range(10))[0]


def test_work_inside_a_task_stays_on_its_thread():
    def count(item):
        with using_threads(None):
            return thread_count()

    with using_threads(3):
        assert set(parallel_map(count, range(50))) == {1}


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_is_raised_once_the_other_threads_have_stopped(failing):
    together, ended = threading.Barrier(2, timeout=30), []

    def work(item):
        together.wait()
        if item == failing:
            raise IndexError("of the task")
        threading.Event().wait(0.05)
        ended.append(item)

    with using_threads(2):
        with pytest.raises(IndexError, match="of the task"):
            parallel_map(work, range(2))
        assert ended == [1 - failing]

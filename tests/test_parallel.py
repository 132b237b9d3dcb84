import time
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import count
from threading import Event

from yolo3.parallel import map_chunks, ordered_map, stop_if_abandoned


def test_results_keep_their_order_and_little_is_read_ahead():
    items = count()
    results = ordered_map(lambda item: time.sleep(0.002 * (item % 3)) or item, items, threads=2)
    assert [next(results) for _ in range(20)] == list(range(20))
    assert next(items) <= 25
    results.close()


def test_a_long_job_stops_when_nobody_waits_for_it():
    started, stopped = Event(), Event()

    def job(item):
        if not item:
            return started.wait(60)
        started.set()
        with suppress(CancelledError):
            for _ in range(6000):
                stop_if_abandoned()
                time.sleep(0.01)
            return
        stopped.set()

    results = ordered_map(job, range(2), threads=2)
    next(results)
    results.close()
    assert stopped.wait(60)


def test_chunks_keep_the_order_and_grow_only_for_quick_items(monkeypatch):
    def sizes_of_chunks():
        sizes = []
        results = map_chunks(lambda chunk: sizes.append(len(chunk)) or chunk, range(1000), threads=2, longest=8)
        assert list(results) == list(range(1000))
        return sizes

    assert sizes_of_chunks()[:20] == [1] * 20 and max(sizes_of_chunks()) == 8
    monkeypatch.setattr("yolo3.parallel._CHUNK_SECONDS", 0)
    assert max(sizes_of_chunks()) == 1

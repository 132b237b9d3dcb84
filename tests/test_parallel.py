import time
from itertools import count

from yolo3.parallel import ordered_map, stop_if_abandoned


def test_results_keep_their_order_and_little_is_read_ahead():
    items = count()
    results = ordered_map(lambda item: time.sleep(0.002 * (item % 3)) or item, items, threads=2)
    assert [next(results) for _ in range(20)] == list(range(20))
    assert next(items) <= 25
    results.close()


def test_a_long_job_stops_when_nobody_waits_for_it():
    finished = []

    def job(item):
        for _ in range(500 * item):
            stop_if_abandoned()
            time.sleep(0.01)
        finished.append(item)

    results = ordered_map(job, range(4), threads=2)
    next(results)
    results.close()
    assert finished == [0]

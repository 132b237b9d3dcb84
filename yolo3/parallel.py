"""Work on threads, in order and with bounded memory."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import Any

_CHUNK_SECONDS = 0.25
_FEWEST_CHUNKS = 24
_own = threading.local()


def ordered_map[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R]:
    """Like `Executor.map`, but never more than a few items ahead of the reader, so that memory stays flat."""
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_own, "abandoned", abandoned))
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)  # a call that compiles a graph can take a minute


def map_chunks[T, R](
    function: Callable[[list[T]], list[R]], items: Iterable[T], threads: int, longest: int
) -> Generator[R]:
    """`ordered_map` for a function that is quicker on several items at once.

    A chunk has little work, and is a small part of all the items so far, so that the threads finish together.
    """
    remaining, size, done = iter(items), 1, 0

    def timed(chunk: list[T]) -> list[R]:
        nonlocal size, done
        started = time.perf_counter()
        results = function(chunk)
        fitting = int(len(chunk) * _CHUNK_SECONDS / (time.perf_counter() - started + 1e-9))
        done += len(chunk)
        size = max(1, min(fitting, done // _FEWEST_CHUNKS, longest))
        return results

    with closing(ordered_map(timed, iter(lambda: list(islice(remaining, size)), []), threads)) as chunks:
        for results in chunks:
            yield from results


def stop_if_abandoned() -> None:
    """For a long job inside `ordered_map` to call between its steps, so that it ends when nobody waits for it."""
    if hasattr(_own, "abandoned") and _own.abandoned.is_set():
        raise CancelledError


def with_progress[R](results: Iterator[R], total: int | None, unit: str = "images") -> Iterator[R]:
    if total in (0, 1):
        yield from results
        return

    # In a log file a bar that redraws itself is only wanted now and then.
    pace = 0.1 if sys.stderr.isatty() else 10
    yield from progress_bar(iterable=results, total=total, unit=f" {unit}", leave=False, mininterval=pace, delay=pace)


def progress_bar(**options: Any) -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        """tqdm's own lock starts a helper process, which complains after Ctrl-C."""

    Bar.set_lock(threading.RLock())
    return Bar(**options)


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get("YOLO3_THREADS") or cores)

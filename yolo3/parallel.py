"""Work on threads, in order and with bounded memory."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_own = threading.local()


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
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


def stop_if_abandoned() -> None:
    """For a long job inside `ordered_map` to call between its steps, so that it ends when nobody waits for it."""
    if hasattr(_own, "abandoned") and _own.abandoned.is_set():
        raise CancelledError


def with_progress(results: Iterator[R], total: int | None, unit: str = "images") -> Iterator[R]:
    if total in (0, 1):
        yield from results
        return

    from tqdm import tqdm

    # In a log file a bar that redraws itself is only wanted now and then.
    pace = 0.1 if sys.stderr.isatty() else 10
    yield from tqdm(results, total=total, unit=f" {unit}", leave=False, mininterval=pace, delay=pace)

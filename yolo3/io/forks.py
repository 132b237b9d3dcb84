"""Work that holds Python's lock, spread over the cores in forked copies of this process."""

import mmap
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BufferedReader, BufferedWriter
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np

_MAX_PROCESSES = 8
_PIPE_BYTES = 1 << 20
_ALIGNMENT = 64


def process_count() -> int:
    """How many processes may share a job. A fork is safe only on Linux, and only while there is a single thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            if len(os.listdir("/proc/self/task")) == 1:  # noqa: PTH208
                return min(len(os.sched_getaffinity(0)), _MAX_PROCESSES)
    return 1


def forked_map[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """This process and its forks each take the next item whenever they are free.

    If a fork fails in any way, its items are done again here, so errors are raised as usual.
    """
    forks = min(process_count(), len(items)) - 1
    if forks < 1:
        return [function(item) for item in items]
    taken = mmap.mmap(-1, len(items))  # shared flags; without a lock, an item is at worst done twice

    def work() -> dict[int, R]:
        done = {}
        for index, item in enumerate(items):
            if not taken[index]:
                taken[index] = 1
                done[index] = function(item)
        return done

    with taken, ExitStack() as stack:
        waits = [stack.enter_context(forked(work)) for _ in range(forks)]
        results = work()
        for wait in waits:
            results |= wait()
    return [results[index] if index in results else function(item) for index, item in enumerate(items)]


@contextmanager
def forked[R](job: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Starts the job, and gives a function that waits for its result, or does the job itself if the fork failed.

    Use it only if `process_count()` is above 1.
    """
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as source, os.fdopen(writing, "wb") as sink:
        try:
            child = os.fork()
        except OSError:
            child = None
        if child == 0:
            source.close()  # so that writing fails, and does not wait, if the parent is killed
            _send_and_exit(job, sink)
        sink.close()
        try:
            yield partial(_receive, job, source)
        finally:
            if child:
                with suppress(OSError):
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def _send_and_exit(job: Callable[[], Any], sink: BufferedWriter) -> NoReturn:
    """The arrays' contents follow the pickle, which saves copying them into it."""
    try:
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(job(), protocol=5, buffer_callback=buffers.append)
        pickle.dump((outline, [buffer.raw().nbytes for buffer in buffers]), sink)
        for buffer in buffers:
            sink.write(buffer.raw())
        sink.flush()
    finally:
        os._exit(0)  # the parent's clean-up and unwritten output are not ours


def _receive[R](job: Callable[[], R], source: BufferedReader) -> R:
    with suppress(EOFError, pickle.UnpicklingError):
        outline, sizes = pickle.load(source)
        # For one large array NumPy asks for huge pages, which fill faster.
        starts = [0, *accumulate(size + -size % _ALIGNMENT for size in sizes)]
        memory = np.empty(starts.pop(), np.uint8).data
        buffers = [memory[start : start + size] for start, size in zip(starts, sizes, strict=True)]
        if [source.readinto(buffer) for buffer in buffers] == sizes:
            return pickle.loads(outline, buffers=buffers)
    return job()

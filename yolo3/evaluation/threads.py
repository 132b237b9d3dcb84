"""NumPy releases Python's lock, so two steps on long arrays can run side by side."""

from collections.abc import Callable

_ROWS_WORTH_A_THREAD = 100_000


def side_by_side[A, B](first: Callable[[], A], second: Callable[[], B], rows: int) -> tuple[A, B]:
    """`rows` is the length of their arrays. The first runs on this thread, so later steps can reuse its memory."""
    if rows < _ROWS_WORTH_A_THREAD:
        return first(), second()
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()

"""Gathers the canvases of many images into full batches of one shape."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from yolo3.io.images import Pixels

# Results come in order, so those behind a rare shape wait for its batch. They are small, but must not pile up for ever.
_MOST_WAITING = 2048
_BATCHES_UNDER_WAY = 3
_MOST_BYTES = 1 << 30


@dataclass
class _Batch[R]:
    shape: tuple[int, ...]
    canvases: list[Pixels] = field(default_factory=list)
    results: Future[list[R]] | None = None


def in_batches[T, R](
    items: Iterable[tuple[T, Sequence[Pixels]]],
    run: Callable[[list[Pixels]], list[R]],
    size: int,
    held_bytes: Callable[[T], int] = lambda _: 0,
) -> Generator[tuple[T, list[R]]]:
    """Each item, in order, with the results of its canvases. `run` is called on another thread.

    `held_bytes` is the memory that an item takes while it waits.
    """
    gathering: dict[tuple[int, ...], _Batch[R]] = {}
    waiting: deque[tuple[T, list[tuple[_Batch[R], int]]]] = deque()
    under_way: deque[Future[list[R]]] = deque()
    held = 0
    pool = ThreadPoolExecutor(2)  # one batch is stacked or taken apart while the other is on the device

    def send(batch: _Batch[R]) -> Future[list[R]]:
        if not batch.results:
            if len(under_way) == _BATCHES_UNDER_WAY:
                under_way.popleft().result()
            batch.results, batch.canvases = pool.submit(run, gathering.pop(batch.shape).canvases), []
            under_way.append(batch.results)
        return batch.results

    def add(canvas: Pixels) -> tuple[_Batch[R], int]:
        batch = gathering.setdefault(canvas.shape, _Batch(canvas.shape))
        position = len(batch.canvases)
        batch.canvases.append(canvas)
        if position + 1 == size:
            send(batch)
        return batch, position

    def oldest() -> tuple[T, list[R]]:
        nonlocal held
        item, places = waiting.popleft()
        held -= held_bytes(item)
        return item, [send(batch).result()[position] for batch, position in places]

    def must_wait_no_longer() -> bool:
        gathered = sum(len(batch.canvases) * batch.canvases[0].size for batch in gathering.values())
        return len(waiting) > _MOST_WAITING or held + gathered > _MOST_BYTES

    try:
        for item, canvases in items:
            held += held_bytes(item)
            waiting.append((item, [add(canvas) for canvas in canvases]))
            while waiting and (
                all(batch.results and batch.results.done() for batch, _ in waiting[0][1]) or must_wait_no_longer()
            ):
                yield oldest()
        for batch in list(gathering.values()):
            send(batch)
        while waiting:
            yield oldest()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # a call that compiles a graph can take a minute

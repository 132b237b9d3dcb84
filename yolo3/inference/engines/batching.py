"""Turns single calls from many threads into batches."""

import logging
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from threading import Condition
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")


@dataclass(eq=False)
class _Call(Generic[T, R]):
    group: Hashable
    item: T
    result: R | None = None
    error: BaseException | None = None


class Batcher(Generic[T, R]):
    """While one batch runs, calls gather. The oldest then runs the next batch, for the calls of its own group.

    Nothing waits for a batch to fill, so a lone call is not delayed.
    """

    def __init__(
        self, run: Callable[[list[T], int], list[R]], size: int, is_too_large: Callable[[Exception], bool]
    ) -> None:
        self.size = size
        self._run, self._is_too_large = run, is_too_large
        self._waiting: list[_Call[T, R]] = []
        self._changed = Condition()

    def __call__(self, group: Hashable, item: T) -> R:
        call: _Call[T, R] = _Call(group, item)
        with self._changed:
            self._waiting.append(call)
            self._changed.wait_for(lambda: call not in self._waiting or call is self._waiting[0])
            batch = (
                [each for each in self._waiting if each.group == group][: self.size] if call in self._waiting else []
            )
        if batch:
            self._serve(batch)
        if call.error:
            raise call.error
        assert call.result is not None
        return call.result

    def _serve(self, batch: list[_Call[T, R]]) -> None:
        try:
            for call, result in zip(batch, self._run_halving([call.item for call in batch]), strict=True):
                call.result = result
        except BaseException as error:
            for call in batch:
                call.error = error
        with self._changed:
            self._waiting = [call for call in self._waiting if call not in batch]
            self._changed.notify_all()

    def _run_halving(self, items: list[T]) -> list[R]:
        results: list[R] = []
        while len(results) < len(items):
            try:
                results += self._run(items[len(results) :][: self.size], self.size)
            except Exception as error:
                if self.size == 1 or not self._is_too_large(error):
                    raise
                self.size //= 2
                log.warning("The GPU ran out of memory; going on with batches of %d.", self.size)
        return results

"""An engine that can be pickled, and that refuses to run where it would hang."""

import os
from threading import Lock
from typing import Any

from yolo3.errors import Yolo3Error
from yolo3.inference.engines import Engine, EngineName, Precision, start_engine
from yolo3.models.network import Network

_process: int | None = None  # that first started an engine
_starting = Lock()
# A pool sends the detector again with every task, and its engine should start only once in each worker.
_last_received: dict[bytes, Engine] = {}


class EngineHandle:
    """A copy in another process starts its own engine on first use, where a fault can reach the caller."""

    def __init__(self, network: Network, name: EngineName, precision: Precision, many_images: bool) -> None:
        self._recipe = network, name, precision, many_images
        self._identity, self._is_closed = os.urandom(16), False
        _claim_process()
        self._engine: Engine | None = start_engine(*self._recipe)

    def get(self) -> Engine:
        _claim_process()
        if self._is_closed:
            raise Yolo3Error("this detector was closed; make a new one")
        if self._engine is None:
            with _starting:
                self._engine = _last_received.get(self._identity) or start_engine(*self._recipe)
                _last_received.clear()
                _last_received[self._identity] = self._engine
        return self._engine

    def close(self) -> None:
        _last_received.pop(self._identity, None)
        self._engine, self._is_closed = None, True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": None}


def _claim_process() -> None:
    """A fork copies the engines' thread pools without their threads, so even a new engine would wait for ever."""
    global _process
    _process = _process or os.getpid()
    if _process != os.getpid():
        raise Yolo3Error(
            "this process was forked after a YOLO was made, and no engine can run in it; start the workers with"
            ' multiprocessing.get_context("spawn"), or give a DataLoader multiprocessing_context="spawn",'
            " or make the first YOLO inside the workers"
        )

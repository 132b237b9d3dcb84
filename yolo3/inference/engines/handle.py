"""An engine that follows its detector into other processes, forked or spawned."""

import ctypes
import os
from contextlib import suppress
from threading import Lock
from typing import Any
from weakref import WeakSet

from yolo3.errors import Yolo3Error
from yolo3.inference.engines import Engine, EngineSettings, ForkedError, start_engine
from yolo3.models.network import Network

_running: WeakSet[Engine] = WeakSet()  # the engines that this process has started
_starting = Lock()
# A pool sends the detector again with every task, and its engine should start only once in each worker.
_last_received: dict[bytes, Engine] = {}


class EngineHandle:
    """In another process it starts its own engine on first use, where a fault can reach the caller."""

    def __init__(self, network: Network, settings: EngineSettings) -> None:
        self._settings, self._is_closed = settings, False
        self._engine: Engine | None = None
        self._is_shared = False  # with other copies of this handle
        self.use(network)

    def use(self, network: Network) -> None:
        """After the first, `network` may differ only in its weights."""
        self._recipe, self._identity = (network, self._settings), os.urandom(16)
        if self._engine and self._engine in _running and not self._is_shared and self._engine.take_weights(network):
            return
        self._engine, self._is_shared = None, False
        with suppress(ForkedError):  # a pool starts its workers again and again if their initializer raises
            self._engine = start_engine(*self._recipe)
            _running.add(self._engine)

    def get(self) -> Engine:
        if self._is_closed:
            raise Yolo3Error("this detector was closed; make a new one")
        if self._engine is None or self._engine not in _running:
            with _starting:
                engine = _last_received.get(self._identity) or start_engine(*self._recipe)
                _last_received.clear()
                _running.add(engine)
                self._engine = _last_received[self._identity] = engine
                self._is_shared = True
        return self._engine

    def close(self) -> None:
        _last_received.pop(self._identity, None)
        self._engine, self._is_closed = None, True

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engine": None}


def _abandon_inherited_engines() -> None:
    """A fork copies an engine without its threads. Running it would wait for them for ever, and so would freeing it."""
    global _starting
    for engine in _running:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    _running.clear()
    _last_received.clear()
    _starting = Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_inherited_engines)

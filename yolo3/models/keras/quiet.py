"""Imports TensorFlow, or Keras on top of it, set up for speed and kept quiet."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from yolo3.models.keras.gpus import set_up_gpus
from yolo3.models.keras.onednn import choose_kernels

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


@contextmanager
def no_standard_error() -> Iterator[None]:
    """Also for compiled libraries, which write past `sys.stderr`."""
    if sys.stderr:
        sys.stderr.flush()
    standard_error = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def quiet_import(name: str) -> Any:
    choose_kernels()
    set_up_gpus()
    with no_standard_error():  # TensorFlow greets there before it reads its log level
        return import_module(name)

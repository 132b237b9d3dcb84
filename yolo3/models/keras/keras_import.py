"""Keras, imported with TensorFlow set up for speed and kept quiet."""

import os
import platform
import shutil
import sys

from yolo3.io.files import cache_folder

__all__ = ["backend_name", "keras"]

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
if platform.machine().lower() in ("x86_64", "amd64"):  # by default only the newest processors get oneDNN's kernels
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

if "tf_xla_persistent_cache" not in (_flags := os.environ.get("TF_XLA_FLAGS", "")) and shutil.which("nvidia-smi"):
    os.environ["TF_XLA_FLAGS"] = f'{_flags} --tf_xla_persistent_cache_directory="{cache_folder("xla")}"'.strip()

# TensorFlow greets on standard error before it reads its log level.
if sys.stderr:
    sys.stderr.flush()
_standard_error = os.dup(2)
try:
    with open(os.devnull, "wb") as _nowhere:  # noqa: PTH123
        os.dup2(_nowhere.fileno(), 2)
    import keras
finally:
    os.dup2(_standard_error, 2)
    os.close(_standard_error)

backend_name = keras.config.backend

"""The GPU's code path, run on the processor."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import SAMPLES, SCRIPTS

from yolo3 import YOLO
from yolo3.inference.engines.batching import Batcher
from yolo3.inference.letterbox import place
from yolo3.models.architectures.yolov3 import yolov3


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_batches_equal_single_images_and_the_other_engine(toy, backend):
    pytest.importorskip("jax") if backend == "jax" else None
    done = subprocess.run(
        [sys.executable, SCRIPTS / "pretend_gpu.py", toy, SAMPLES],
        env=os.environ | {"KERAS_BACKEND": backend},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_gpu_sees_five_shapes():
    from yolo3.inference.engines.keras_engine import _GPU_SIDES

    sizes = [(width, height) for width in range(50, 900, 37) for height in range(50, 900, 41)]
    assert {place(*size, yolov3(), _GPU_SIDES).canvas for size in sizes} == {
        (416, 416),
        (416, 320),
        (416, 256),
        (320, 416),
        (256, 416),
    }


def test_calls_gather_by_group_and_a_full_device_halves_the_batch(caplog):
    batches = []

    def run(items, size):
        time.sleep(0.01)
        if size > 4:
            raise RuntimeError("RESOURCE_EXHAUSTED")
        batches.append(items)
        return [-item for item in items]

    batcher = Batcher(run, 16, lambda error: "RESOURCE" in str(error))
    with ThreadPoolExecutor(32) as threads:
        assert list(threads.map(lambda item: batcher(item % 2, item), range(64))) == [-item for item in range(64)]
    assert max(map(len, batches)) == 4 and all(len({item % 2 for item in batch}) == 1 for batch in batches)
    assert "batches of 4" in caplog.text


def test_another_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Batcher(lambda items, size: 1 / 0, 4, lambda error: False)("group", 1)


@pytest.mark.slow
def test_the_processor_keeps_float32(toy):
    yolo = YOLO(toy, engine="keras")
    assert yolo.engine.device == "GPU" or (yolo.engine.precision, yolo.engine.short_sides) == ("float32", None)
    assert np.isfinite(yolo.detect(SAMPLES / "coffee.jpg", 0).boxes).all()

"""Runs the Keras engine's GPU path on the CPU, against OpenVINO: pretend_gpu.py MODEL IMAGES"""

import sys
from pathlib import Path

import numpy as np

from yolo3 import YOLO
from yolo3.inference.engines import keras_engine
from yolo3.models.keras import backends

backends.has_gpu, keras_engine.GPU_BATCH, keras_engine._PAIRS_FETCHED = lambda: True, 4, 100
paths = sorted(Path(sys.argv[2]).glob("*.jpg")) * 3
reference = YOLO(sys.argv[1], engine="openvino", precision="float32")
for precision, tolerance in (("float32", 1e-5), ("auto", 2e-2)):
    yolo = YOLO(sys.argv[1], engine="keras", precision=precision, many_images=True)
    assert yolo.engine.precision == ("float32" if precision == "float32" else "mixed float16")
    reference.engine.short_sides = yolo.engine.short_sides
    for score in (0.01, 0.3):  # with the first, more pairs pass than are fetched
        together = yolo.detect(paths, score)
        for path, found in zip(paths, together, strict=True):
            assert np.array_equal(found.boxes, yolo.detect(path, score).boxes)
            expected = reference.detect(path, score)
            count = len(expected) if precision == "float32" else 1
            np.testing.assert_allclose(found.scores[:count], expected.scores[:count], atol=tolerance)
    assert len(together[0])

"""Makes an engine's first calls from four threads at once."""

import sys
import threading

import numpy as np

from yolo3 import YOLO

sys.setswitchinterval(1e-6)
engine, together = YOLO(sys.argv[1], engine="openvino", many_images=True).engine, threading.Barrier(4)


def call():
    together.wait()
    engine.look([np.zeros((64, 64, 3), np.uint8)], np.full(1, 0.5))


for _ in range(4):
    threading.Thread(target=call).start()

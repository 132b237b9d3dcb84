"""Compiles a graph with XLA as if this GPU model were there: compile_cache.py MODEL"""

import os
import sys

from yolo3.models.keras import gpus
from yolo3.models.keras.quiet import quiet_import

gpus.gpu_models = lambda: [sys.argv[1]]
tf = quiet_import("tensorflow")
print(float(tf.function(lambda x: x + 1, jit_compile=True)(tf.constant(1.0))), os.environ["TF_FORCE_GPU_ALLOW_GROWTH"])

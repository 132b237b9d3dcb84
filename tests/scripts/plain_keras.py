"""Loads, trains and saves models with Keras alone: plain_keras.py MODEL..."""

import sys
from pathlib import Path

import keras
import numpy as np

for path in map(Path, sys.argv[1:]):
    model = keras.models.load_model(path)
    for suffix in (".keras", ".h5"):
        model.save(f"{path.stem}-saved{suffix}")
    model.save_weights(f"{path.stem}-saved.weights.h5")
    images = np.zeros((2, 64, 64, 3), np.float32)
    model.compile("adam", "mse")
    model.fit(images, [np.zeros_like(raw) for raw in model.predict_on_batch(images)], verbose=0)
    model.save(f"{path.stem}-trained.keras")
assert not any(name.startswith("yolo3") for name in sys.modules)

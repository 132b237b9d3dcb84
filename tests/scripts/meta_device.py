"""One step of `train`'s optimiser on PyTorch's meta device, which refuses NumPy arrays as a GPU does: MODEL"""

import sys

import keras

from yolo3 import load_model
from yolo3.models.start import load_source, starting_point
from yolo3.training.finetuning import make_optimiser
from yolo3.training.plan import Stage

start = starting_point(load_source(sys.argv[1]), ["a"])
with keras.device("meta"):
    model = load_model(start.network)
    optimiser = make_optimiser(model, start, Stage(range(1), False, 0.1), 10, 1e-3)
    variables = model.trainable_variables
    optimiser.apply([keras.ops.ones(each.shape) for each in variables], variables)
assert all(each.value.is_meta for each in variables)

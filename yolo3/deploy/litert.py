"""Writes a LiteRT file of built-in operations.

The converter quantizes all of a graph or none of it. So the network is converted by itself, and joined to the steps
before and after it, which stay in float32.
"""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from yolo3.deploy.litert_joining import join
from yolo3.deploy.tensorflow_graphs import Outputs, Stages, frozen
from yolo3.io.images import Pixels
from yolo3.models.exported import records
from yolo3.models.heads.head import Tensor, head_name
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import keras_name
from yolo3.models.layers.weighted import Convolutional


def write_litert(stages: Stages, path: Path, calibration: Sequence[Pixels]) -> None:
    """`calibration` has the canvases for int8."""
    network, recipe = stages.network, stages.recipe
    body, rest = _split(stages)
    names = [head_name(number) for number in range(len(network.heads))]
    canvas = tf.TensorSpec((1, *network.size, network.channels), "float32", "image")
    converter = _converter(lambda image: dict(zip(names, frozen(body)(image), strict=True)), [canvas])
    if recipe.precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if recipe.precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if recipe.precision == "int8":
        converter.representative_dataset = lambda: ([each[None] / np.float32(255)] for each in calibration)

    parts = [converter.convert()]
    if recipe.nms:
        parts.insert(0, _converter(lambda image: {"image": stages.prepare(image)}, [stages.input_spec]).convert())
    if recipe.nms or recipe.decode or body is not stages.model:
        shapes = (each.shape for each in keras.tree.flatten(body(keras.KerasTensor(tuple(canvas.shape)))))
        between = [tf.TensorSpec(shape, "float32", name) for shape, name in zip(shapes, names, strict=True)]
        parts.append(_converter(lambda *tensors: stages.finish(rest(list(tensors))), between).convert())
    path.write_bytes(join(parts, recipe.output_names(network)))
    with zipfile.ZipFile(path, "a") as archive:
        for name, text in records(network, recipe).items():
            archive.writestr(zipfile.ZipInfo(name), text)


def _split(stages: Stages) -> tuple[keras.Model, Callable[[list[Tensor]], list[Tensor]]]:
    """The part of the network that is quantized, and the rest. Output convolutions in int8 cost a point of mAP."""
    network, model = stages.network, stages.model
    last = [(index, network.layers[index]) for index in network.output_indices]
    cuts = [
        model.get_layer(keras_name(index, layer)).input for index, layer in last if isinstance(layer, Convolutional)
    ]
    if stages.recipe.precision != "int8" or len(cuts) < len(last):
        return model, list
    return keras.Model(model.input, cuts), frozen(keras.Model(cuts, model.outputs))


def _converter(function: Callable[..., Outputs], inputs: Sequence[tf.TensorSpec]) -> tf.lite.TFLiteConverter:
    module = tf.Module()
    module.run = tf.function(function, input_signature=inputs, autograph=False)
    return tf.lite.TFLiteConverter.from_concrete_functions([module.run.get_concrete_function()], module)

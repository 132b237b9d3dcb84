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
from yolo3.deploy.tensorflow_graphs import Outputs, Stages
from yolo3.io.images import Pixels
from yolo3.models.exported import records
from yolo3.models.heads.head import head_name


def write_litert(stages: Stages, path: Path, calibration: Sequence[Pixels]) -> None:
    """`calibration` has the canvases for int8."""
    network, recipe = stages.network, stages.recipe
    names = [head_name(number) for number in range(len(network.heads))]
    canvas = tf.TensorSpec((1, *network.size, network.channels), "float32", "image")
    converter = _converter(lambda image: dict(zip(names, stages.heads(image), strict=True)), [canvas])
    if recipe.precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if recipe.precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if recipe.precision == "int8":
        converter.representative_dataset = lambda: ([each[None] / np.float32(255)] for each in calibration)

    parts = [converter.convert()]
    if recipe.nms:
        parts.insert(0, _converter(lambda image: {"image": stages.prepare(image)}, [stages.input_spec]).convert())
    if recipe.nms or recipe.decode:
        grids = zip(names, network.head_shapes, strict=True)
        heads = [tf.TensorSpec((1, grid.height, grid.width, grid.channels), "float32", name) for name, grid in grids]
        parts.append(_converter(lambda *raw: stages.finish(raw), heads).convert())
    path.write_bytes(join(parts, recipe.output_names(network)))
    with zipfile.ZipFile(path, "a") as archive:
        for name, text in records(network, recipe).items():
            archive.writestr(zipfile.ZipInfo(name), text)


def _converter(function: Callable[..., Outputs], inputs: Sequence[tf.TensorSpec]) -> tf.lite.TFLiteConverter:
    module = tf.Module()
    module.run = tf.function(function, input_signature=inputs, autograph=False)
    return tf.lite.TFLiteConverter.from_concrete_functions([module.run.get_concrete_function()], module)

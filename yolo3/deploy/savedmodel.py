"""Writes a SavedModel, as TensorFlow Serving loads it."""

from pathlib import Path

import tensorflow as tf

from yolo3.deploy.tensorflow_graphs import Outputs, Stages
from yolo3.models.exported import SAVED_EXTRAS, records
from yolo3.models.heads.head import Tensor


def write_savedmodel(stages: Stages, folder: Path) -> None:
    # Both signatures call this one function, so that the weights are stored once.
    from_pixels = tf.function(stages.__call__, input_signature=[stages.input_spec], autograph=False)

    @tf.function(input_signature=[tf.TensorSpec((1,), "string", "image_bytes")], autograph=False)  # type: ignore[untyped-decorator]
    def from_bytes(image_bytes: Tensor) -> Outputs:
        pixels = _decode(image_bytes[0])[None]
        return from_pixels(
            tf.ensure_shape(pixels if stages.recipe.nms else stages.scale(pixels), stages.input_spec.shape)
        )

    signatures = {"serving_default": from_pixels, "serving_bytes": from_bytes}
    tf.saved_model.save(
        tf.Module(), str(folder), signatures, tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    )
    (folder / SAVED_EXTRAS).mkdir()
    for name, text in records(stages.network, stages.recipe).items():
        (folder / SAVED_EXTRAS / name).write_bytes(text.encode())


def _decode(data: Tensor) -> Tensor:
    """TensorFlow's default for a JPEG is less exact than every other library's."""
    return tf.cond(
        tf.io.is_jpeg(data),
        lambda: tf.io.decode_jpeg(data, channels=3, dct_method="INTEGER_ACCURATE"),
        lambda: tf.io.decode_image(data, channels=3, expand_animations=False),
    )

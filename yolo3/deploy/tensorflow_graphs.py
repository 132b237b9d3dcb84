"""A recipe as TensorFlow functions, around the Keras model and the public layers. Each pair is (height, width)."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from yolo3.layers import DecodeBoxes, NonMaxSuppression
from yolo3.models.exported import Recipe
from yolo3.models.heads.head import Tensor
from yolo3.models.keras.builder import build_model
from yolo3.models.keras.keras_import import keras
from yolo3.models.network import Network
from yolo3.models.preprocessing import GREY, LUMA

Outputs = dict[str, Tensor]


class Stages:
    """Called with an image, it runs `prepare`, `heads` and `finish`."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self.network, self.recipe = network, recipe
        self.model = build_model(network.folded())
        self.heads = frozen(self.model)

    @property
    def input_spec(self) -> tf.TensorSpec:
        if self.recipe.nms:
            return tf.TensorSpec(
                (1, *((None, None) if self.recipe.resizes else self.network.size), 3), "uint8", "image"
            )
        sides = self.network.size if self.network.has_fixed_size else (None, None)
        return tf.TensorSpec((1 if self.recipe.fixed_size else None, *sides, self.network.channels), "float32", "image")

    def __call__(self, image: Tensor) -> Outputs:
        if not self.recipe.resizes:
            return self.finish(self.heads(self.prepare(image)))
        original = tf.shape(image)[1:3]
        canvas, resized, offset = _letterbox(image, self.network)
        outputs = self.finish(self.heads(self.scale(canvas)), offset, resized)
        boxes = outputs["boxes"] * (_corner(original) / _corner(resized))
        return outputs | {"boxes": tf.minimum(boxes, _corner(original))}

    def prepare(self, image: Tensor) -> Tensor:
        """Without resizing."""
        if self.recipe.nms:
            return self.scale(image)
        if not self.network.takes_any_size:
            return image
        margins = -tf.shape(image) % self.network.stride  # at the right and the bottom, so that no pixel moves
        return tf.pad(image, [(0, 0), (0, margins[1]), (0, margins[2]), (0, 0)], constant_values=GREY / 255)

    def scale(self, pixels: Tensor) -> Tensor:
        """From RGB in 0..255 to the network's channels in 0..1."""
        pixels = tf.cast(pixels, "float32")
        if self.network.channels == 1:
            pixels = tf.round(tf.reduce_sum(pixels * LUMA, axis=-1, keepdims=True))
        return pixels * (1 / 255)

    def finish(self, heads: Sequence[Tensor], offset: Tensor = None, resized: Tensor = None) -> Outputs:
        """With NMS, the boxes are counted from `offset` and clipped to `resized`."""
        network, nms = self.network, self.recipe.nms
        if not (nms or self.recipe.decode):
            return dict(zip(self.recipe.output_names(network), heads, strict=True))
        decoded = DecodeBoxes(network, min_score=min(nms.scores) if nms else None)(heads)
        if not nms:
            return {name: decoded[name] for name in self.recipe.output_names(network)}
        if offset is not None:
            decoded |= {"boxes": decoded["boxes"] - _corner(offset), "size": _corner(resized)[None, :2]}
        layer = NonMaxSuppression(
            network, score=nms.scores, iou=nms.iou, max_detections=nms.max_detections, sparse=True
        )
        outputs = layer(decoded)
        shapes = {"boxes": (1, nms.max_detections, 4), "count": (1,)}
        return {name: tf.reshape(values, shapes.get(name, (1, nms.max_detections))) for name, values in outputs.items()}


def frozen(model: keras.Model) -> Callable[[Tensor], list[Tensor]]:
    """With its weights as constants, which a runtime packs only once."""

    def call(images: Tensor) -> list[Tensor]:
        with tf.init_scope():
            arrays = [variable.numpy() for variable in model.weights]
        with keras.StatelessScope(list(zip(model.weights, map(tf.constant, arrays), strict=True))):
            return keras.tree.flatten(model(images))

    return call


def _corner(pair: Tensor) -> Tensor:
    return tf.cast(tf.gather(pair, [1, 0, 1, 0]), "float32")


def _letterbox(image: Tensor, network: Network) -> tuple[Tensor, Tensor, Tensor]:
    """The canvas, and the image's size and offset on it. It follows `inference.letterbox`."""
    resized = canvas = tf.constant(network.size)
    if network.resize == "letterbox":
        sides = tf.cast(tf.shape(image)[1:3], "float64")
        resized = tf.maximum(tf.cast(tf.round(sides * tf.reduce_min(network.size / sides)), "int32"), 1)
        if network.takes_any_size:
            canvas = resized + -resized % network.stride

    (image,) = tf.while_loop(
        lambda pixels: tf.reduce_all(tf.shape(pixels)[1:3] > 2 * resized),
        lambda pixels: [tf.cast(tf.image.resize(pixels, tf.shape(pixels)[1:3] // 2) + 0.5, "uint8")],
        [image],
    )
    offset = (canvas - resized) // 2
    margins = tf.pad(tf.stack([offset, canvas - resized - offset], axis=1), [(1, 1), (0, 0)])
    pixels = tf.pad(tf.round(tf.image.resize(image, resized)), margins, constant_values=GREY)
    return tf.ensure_shape(pixels, (1, *((None, None) if network.takes_any_size else network.size), 3)), resized, offset

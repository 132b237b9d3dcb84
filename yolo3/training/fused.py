"""The same function of the same variables as a model's own layers, in fewer passes over memory.

It is for TensorFlow on a CPU, which fuses nothing that has a gradient, and so spends as long between the convolutions
as in them.
"""

from itertools import product
from typing import Any

from yolo3.models.heads.head import Tensor
from yolo3.models.keras.description import describe
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.quiet import quiet_import
from yolo3.models.keras.weights import keras_name, norm_name
from yolo3.models.layers.layer import LEAKY_SLOPE
from yolo3.models.layers.spatial import MaxPool
from yolo3.models.layers.weighted import Convolutional, WeightedLayer
from yolo3.models.network import Network

ops, tf = keras.ops, quiet_import("tensorflow")

_RISING = ("leaky", "relu", "relu6")  # so they may come after a max pool, on a quarter of the values
_FEW_CELLS = 200  # on so small a grid, oneDNN takes twice as long over a kernel's gradient as a matrix product does


def fuse(model: keras.Model) -> None:
    """Makes the model call fused blocks. Its layers and what it saves stay as they are."""
    network = describe(model)
    blocks = {}
    for place in network.weighted_layers:
        if isinstance(place.layer, Convolutional) and place.layer.batch_normalize:
            blocks[keras_name(*place[:2])] = _Block(model, place, _pool_after(place, model, network))
    absorbed = {layer.name for block in blocks.values() for layer in block.parts()}

    def call_layer(layer: keras.Layer, inputs: Any, **kwargs: Any) -> Tensor:
        if layer.name in blocks:
            return blocks[layer.name](inputs)
        return inputs if layer.name in absorbed else layer(inputs, **kwargs)

    twin = keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call_layer)
    model.call = twin.call


def _pool_after(place: WeightedLayer, model: keras.Model, network: Network) -> keras.Layer | None:
    """The max pool that alone reads this layer, if it may change places with the activation."""
    after = place.number + 1
    is_read_later = any(place.number in layer.earlier_inputs for layer in network.layers)
    if is_read_later or place.layer.activation not in _RISING or not isinstance(network.layers[after], MaxPool):
        return None
    pool = model.get_layer(f"{MaxPool.kind()}_{after}")
    return pool if pool.pool_size == (2, 2) else None


class _Block(keras.Layer):  # type: ignore[misc]
    """A convolution with its batch norm, its activation and perhaps a max pool."""

    def __init__(self, model: keras.Model, place: WeightedLayer, pool: keras.Layer | None) -> None:
        super().__init__(dtype="float32", autocast=False)
        number, layer, before = place
        self.conv, self.norm = model.get_layer(keras_name(number, layer)), model.get_layer(norm_name(number))
        self.pool = pool
        self.leaky = model.get_layer(f"leaky_{number}") if layer.activation == "leaky" else None
        self.cells = before.height * before.width
        self.built = True

    def parts(self) -> list[keras.Layer]:
        return [part for part in (self.norm, self.pool, self.leaky) if part]

    def compute_output_spec(self, inputs: Any, training: bool = False) -> Any:
        shape = self.conv.compute_output_shape(inputs.shape)
        return keras.KerasTensor(self.pool.compute_output_shape(shape) if self.pool else shape, self.conv.compute_dtype)

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        norm, dtype = self.norm, self.conv.compute_dtype
        inputs, kernel = ops.cast(inputs, dtype), self.conv.kernel
        if norm.trainable:
            outputs = norm(self._convolve(inputs, ops.cast(kernel, dtype)), training=training)
            outputs = self.pool(outputs) if self.pool else outputs
        else:
            scale = norm.gamma * ops.rsqrt(norm.moving_variance + norm.epsilon)
            is_depthwise = isinstance(self.conv, keras.layers.DepthwiseConv2D)
            kernel = kernel * (ops.reshape(scale, kernel.shape[2:]) if is_depthwise else scale)
            outputs = self._convolve(inputs, ops.cast(kernel, dtype))
            outputs = self.pool(outputs) if self.pool else outputs
            outputs = tf.nn.bias_add(outputs, ops.cast(norm.beta - norm.moving_mean * scale, dtype))
        return _leaky(outputs) if self.leaky else outputs

    def _convolve(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        conv = self.conv
        if isinstance(conv, keras.layers.DepthwiseConv2D):
            # With a stride, its gradient takes nine times as long in bfloat16.
            arguments = (
                ops.cast(each, inputs.dtype if conv.strides == (1, 1) else "float32") for each in (inputs, kernel)
            )
            return ops.cast(ops.depthwise_conv(*arguments, conv.strides, conv.padding, "channels_last"), inputs.dtype)
        if self.cells > _FEW_CELLS or conv.padding != "same" or conv.groups > 1:
            return conv.convolution_op(inputs, kernel)
        return _convolve_few_cells(inputs, kernel)


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _convolve_few_cells(inputs: Tensor, kernel: Tensor) -> tuple[Tensor, Any]:
    """A convolution that keeps the size. Its kernel's gradient is one matrix product."""

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        size, _, channels, filters = kernel.shape
        _, rows, columns, _ = ops.shape(inputs)
        padded = tf.pad(inputs, [[0, 0], [size // 2] * 2, [size // 2] * 2, [0, 0]])
        windows = [padded[:, y : y + rows, x : x + columns] for y, x in product(range(size), repeat=2)]
        patches = tf.reshape(tf.concat(windows, axis=-1), (-1, size * size * channels))
        of_kernel = tf.matmul(patches, tf.reshape(upstream, (-1, filters)), transpose_a=True)
        of_inputs = tf.nn.conv2d_transpose(upstream, kernel, tf.shape(inputs), 1, "SAME")
        return of_inputs, tf.reshape(of_kernel, kernel.shape)

    return tf.nn.conv2d(inputs, kernel, 1, "SAME"), gradients


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _leaky(inputs: Tensor) -> tuple[Tensor, Any]:
    """In bfloat16, TensorFlow's own gradient takes five times as long."""
    outputs = tf.nn.leaky_relu(inputs, LEAKY_SLOPE)

    def gradient(upstream: Tensor) -> Tensor:
        where_positive = tf.raw_ops.ReluGrad(gradients=upstream, features=outputs)
        return where_positive * (1 - LEAKY_SLOPE) + upstream * LEAKY_SLOPE

    return outputs, gradient

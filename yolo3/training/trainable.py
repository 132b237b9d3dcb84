"""The Keras model that is trained, and its optimiser."""

from dataclasses import replace
from typing import Any

import numpy as np

from yolo3.models.keras.builder import Tensor, build_model
from yolo3.models.keras.keras_import import keras
from yolo3.models.layers import Convolutional, Yolo
from yolo3.models.network import BatchNorm, ConvWeights, Floats, Network

ops = keras.ops

_MOMENTUM = 0.95
_LOADED_VECTOR_RATE = 0.3
_KERNEL_RATE, _MAX_KERNEL_RATE = 40, 5


def _kernel_rate(weights: ConvWeights, epsilon: float) -> Floats:
    """For each filter of a loaded kernel, the factor on the learning rate.

    Adam moves every weight by about the same step, so the step is made relative to the filter's size, smaller where
    many weights meet in one output, and smaller where the batch norm would magnify it more than its neighbours'.
    """
    plain, folded = (
        np.sqrt(np.square(each).mean(axis=(1, 2, 3))) for each in (weights.kernel, weights.folded(epsilon)[0])
    )
    damping = np.minimum(1, 2 * np.median(folded) / (folded + 1e-12))
    return plain * damping * min(_MAX_KERNEL_RATE, _KERNEL_RATE / weights.kernel[0].size ** 0.5)


class Block(keras.layers.Layer):  # type: ignore[misc]
    """A convolution with its batch norm.

    A loaded block keeps its statistics, so it folds them into the kernel at each step. That saves the passes over the
    activations on which a CPU spends most of its time, and suits the small batches of small data sets.
    """

    def __init__(self, layer: Convolutional, padding: str, start: ConvWeights, epsilon: float, loaded: bool) -> None:
        super().__init__()
        self.spec, self.padding, self.epsilon, self.loaded = layer, padding, epsilon, loaded
        self.depthwise = layer.groups > 1 and start.kernel.shape[1] == 1
        self.kernel = self._variable("kernel", start.kernel.transpose(2, 3, 1, 0))
        self.bias = self._variable("bias", start.bias)
        if start.norm:
            self.gamma = self._variable("gamma", start.norm.gamma)
            self.mean = self._variable("mean", start.norm.mean, trainable=False)
            self.variance = self._variable("variance", start.norm.variance, trainable=False)
        self.kernel_rate = _kernel_rate(start, epsilon)
        self.built = True

    def _variable(self, name: str, values: Floats, trainable: bool = True) -> Any:
        def initializer(shape: Any, dtype: Any = None) -> Tensor:
            return ops.convert_to_tensor(values)

        aggregation = "none" if trainable else "mean"
        return self.add_weight(
            values.shape, initializer, trainable=trainable, autocast=False, aggregation=aggregation, name=name
        )

    def call(self, tensor: Tensor, training: bool = False) -> Tensor:
        kernel, bias = self.kernel, self.bias
        if not self.spec.batch_normalize:
            return self._convolve(tensor, kernel) + ops.cast(bias, self.compute_dtype)
        if self.loaded or not (training and self.trainable):
            scale = self.gamma * ops.rsqrt(self.variance + self.epsilon)
            return self._convolve(tensor, kernel * scale) + ops.cast(bias - self.mean * scale, self.compute_dtype)
        tensor = ops.cast(self._convolve(tensor, kernel), "float32")
        mean, variance = ops.moments(tensor, axes=[0, 1, 2])
        self.mean.assign(_MOMENTUM * self.mean + (1 - _MOMENTUM) * mean)
        self.variance.assign(_MOMENTUM * self.variance + (1 - _MOMENTUM) * variance)
        return ops.cast(
            ops.batch_normalization(tensor, mean, variance, -1, bias, self.gamma, self.epsilon), self.compute_dtype
        )

    def _convolve(self, tensor: Tensor, kernel: Tensor) -> Tensor:
        kernel = ops.cast(kernel, self.compute_dtype)
        if self.depthwise:
            kernel = ops.reshape(kernel, (self.spec.size, self.spec.size, self.spec.groups, -1))
            return ops.depthwise_conv(tensor, kernel, self.spec.stride, self.padding)
        return ops.conv(tensor, kernel, self.spec.stride, self.padding)

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (shape[0], None, None, self.spec.filters)

    def conv_weights(self) -> ConvWeights:
        vectors = (self.gamma, self.mean, self.variance) if self.spec.batch_normalize else ()
        kernel, bias, *norm = (ops.convert_to_numpy(variable) for variable in (self.kernel, self.bias, *vectors))
        return ConvWeights(kernel.transpose(3, 2, 0, 1), bias, BatchNorm(*norm) if norm else None)


class Trainable:
    """`model` maps a batch on the canvas to (images, slots, 5 + classes)."""

    def __init__(self, network: Network, loaded: int, canvas: tuple[int, int]) -> None:
        self._network = network
        self.blocks: dict[int, Block] = {}  # by layer number
        self._outputs = {index - 1 for index, layer in enumerate(network.layers) if isinstance(layer, Yolo)}

        def convolve(
            tensor: Tensor, layer: Convolutional, index: int, padding: str, start: ConvWeights | None
        ) -> Tensor:
            assert start
            is_loaded = len(self.blocks) < loaded and index not in self._outputs
            self.blocks[index] = Block(layer, padding, start, network.epsilon, is_loaded)
            return self.blocks[index](tensor)

        image = keras.Input((*canvas, network.channels))
        heads = keras.tree.flatten(build_model(network, convolve)(image))
        shapes = zip(replace(network, size=canvas).head_shapes, network.heads, strict=True)
        sizes = [(shape.height * shape.width * len(head.mask), 5 + head.classes) for shape, head in shapes]
        flat = [keras.layers.Reshape(size, dtype="float32")(raw) for raw, size in zip(heads, sizes, strict=True)]
        self.model = keras.Model(
            image, keras.layers.Concatenate(axis=1, dtype="float32")(flat) if flat[1:] else flat[0]
        )

    def train_only_new_layers(self, first_layer: int = 0) -> None:
        """Those, and the convolution before each output unless it comes before `first_layer`."""
        for index, block in self.blocks.items():
            block.trainable = not block.loaded or (index + 1 in self._outputs and index >= first_layer)

    def train_from(self, first_layer: int) -> None:
        for index, block in self.blocks.items():
            block.trainable = not block.loaded or index >= first_layer

    def optimiser(self, schedule: Any) -> Any:
        rates = {}
        for block in self.blocks.values():
            for variable in block.trainable_weights:
                own = block.kernel_rate if variable is block.kernel else _LOADED_VECTOR_RATE
                rates[variable.path] = own if block.loaded else 1.0
        return _ScaledAdam(schedule, rates)

    def network(self) -> Network:
        """With the weights as they are now."""
        return replace(self._network, weights=[block.conv_weights() for block in self.blocks.values()])


class _ScaledAdam(keras.optimizers.Adam):  # type: ignore[misc]
    """Adam with a factor on the learning rate for each variable."""

    def __init__(self, schedule: Any, rates: dict[str, Any]) -> None:
        super().__init__(schedule, beta_2=0.99, name="adam")
        self._rates_by_path = rates

    def build(self, variables: list[Any]) -> None:
        super().build(variables)
        self._rates = [self._rates_by_path[variable.path] for variable in variables]

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        super().update_step(gradient, variable, learning_rate * self._rates[self._get_variable_index(variable)])

"""Which layers `train` moves in each stage, and how fast."""

from typing import Any

import numpy as np

from yolo3.models.heads.head import Tensor
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import keras_name, norm_name
from yolo3.models.layers.weighted import Convolutional, WeightedLayer
from yolo3.models.start import Start
from yolo3.models.weights import Floats, LayerWeights
from yolo3.training.plan import Stage

_LOADED_BIAS_RATE = 0.3
_KERNEL_RATE, _MAX_KERNEL_RATE = 40, 5
# Adam's steps add up over a dense layer's inputs, and no batch norm takes that back. With more, it learns more slowly.

_DENSE_INPUTS = 100
_WARMUP_SHARE, _MAX_WARMUP_STEPS, _FIRST_RATE = 0.1, 300, 0.02


def loaded_layers(start: Start) -> list[tuple[WeightedLayer, LayerWeights]]:
    """The layers whose weights come from a trained model. The heads' own count as new."""
    network = start.network
    loaded = zip(network.weighted_layers[: start.loaded], network.weights, strict=False)
    return [(place, weights) for place, weights in loaded if place.number not in network.output_indices]


def set_trainable(model: keras.Model, start: Start, stage: Stage, freeze: int) -> None:
    """New layers always learn. Loaded ones learn from layer `freeze` on; in a frozen stage, only just before a head.

    A loaded batch norm stays frozen. Small batches would spoil its statistics, and a frozen one is also faster.
    """
    for (index, layer, _), weights in loaded_layers(start):
        is_before_a_head = index + 1 in start.network.output_indices
        model.get_layer(keras_name(index, layer)).trainable = index >= freeze and (is_before_a_head or not stage.frozen)
        if weights.norm:
            model.get_layer(norm_name(index)).trainable = False


def make_optimiser(model: keras.Model, start: Start, stage: Stage, steps_per_epoch: int, peak: float) -> Any:
    """Adam, whose learning rate warms up to `peak` and then decays along a cosine."""
    steps = len(stage.epochs) * steps_per_epoch
    warmup = min(int(_WARMUP_SHARE * steps), _MAX_WARMUP_STEPS)
    schedule = keras.optimizers.schedules.CosineDecay(
        peak * _FIRST_RATE, steps - warmup, stage.final_rate, warmup_target=peak, warmup_steps=warmup
    )
    factors: dict[str, Any] = {}
    for place in start.network.weighted_layers:
        if not isinstance(place.layer, Convolutional):
            factors[model.get_layer(keras_name(*place[:2])).kernel.path] = min(1, _DENSE_INPUTS / place.fan_in)
    for (index, layer, _), weights in loaded_layers(start):
        holder = model.get_layer(keras_name(index, layer))
        if isinstance(layer, Convolutional):
            per_filter = _filter_factors(weights, start.network.epsilon)
            is_depthwise = isinstance(holder, keras.layers.DepthwiseConv2D)
            factors[holder.kernel.path] = per_filter.reshape(holder.kernel.shape[2:]) if is_depthwise else per_filter
        if holder.bias is not None:
            factors[holder.bias.path] = _LOADED_BIAS_RATE
    return _ScaledAdam(schedule, factors)


def _filter_factors(weights: LayerWeights, epsilon: float) -> Floats:
    """For each filter of a loaded kernel, the factor on the learning rate.

    Adam moves every weight by about the same step, which would wipe out a trained filter whose weights are small. So
    the factor is the size (RMS) of the filter's weights. It is lower for a filter with many inputs, and for one that
    the batch norm magnifies more than the others.
    """
    size = _root_mean_square(weights.kernel)
    magnified = _root_mean_square(weights.folded(epsilon)[0])
    damping = np.minimum(1, 2 * np.median(magnified) / (magnified + 1e-12))
    inputs = weights.kernel[0].size
    return size * damping * min(_MAX_KERNEL_RATE, _KERNEL_RATE / inputs**0.5)


def _root_mean_square(kernel: Floats) -> Floats:
    return np.sqrt(np.square(kernel).mean(axis=(1, 2, 3)))


class _ScaledAdam(keras.optimizers.Adam):  # type: ignore[misc]
    """Adam with a factor on the learning rate of some variables, which are known by their paths."""

    def __init__(self, schedule: Any, factors: dict[str, Any]) -> None:
        super().__init__(schedule, beta_2=0.99, name="adam")
        self._factors = factors

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        factor = keras.ops.convert_to_tensor(self._factors.get(_path(variable), 1.0), "float32")
        super().update_step(gradient, variable, learning_rate * factor)


def _path(variable: Any) -> str:
    """TensorFlow passes its own variable, whose name is like conv_0/kernel:0 or conv_0/kernel/replica_1:0."""
    if isinstance(variable, keras.Variable):
        return str(variable.path)
    return str(variable.name).partition(":")[0].partition("/replica_")[0]

"""Adam's state as a checkpoint holds it: the counters, then two moments for each trained variable, sorted by path."""

from collections import defaultdict
from typing import Any

from numpy.typing import NDArray

from yolo3.models.keras.description import describe
from yolo3.models.keras.keras_import import keras
from yolo3.models.keras.weights import keras_name, norm_name
from yolo3.training.checkpoint import Checkpoint

Moments = dict[str, list[Any]]  # for each variable's path, its momentum and its velocity


def optimiser_state(model: keras.Model) -> list[NDArray[Any]]:
    counters, moments = _variables(model)
    variables = [*counters, *(each for path in sorted(moments) for each in moments[path])]
    return [keras.ops.convert_to_numpy(variable) for variable in variables]


def squared_gradients(model: keras.Model) -> dict[str, NDArray[Any]]:
    """Adam's running mean of them, for each trained variable's path."""
    return {path: keras.ops.convert_to_numpy(velocity) for path, (_, velocity) in _variables(model)[1].items()}


def restore_optimiser(model: keras.Model, saved: Checkpoint, steps_done: int) -> None:
    counters, moments = _variables(model)
    saved_counters, pairs = _counters_and_pairs(saved.optimiser)
    if len(saved_counters) == len(counters):
        for counter, value in zip(counters, saved_counters, strict=True):
            counter.assign(value)
    else:  # one of the two runs is on a GPU, where the loss is also scaled
        model.optimizer.iterations.assign(steps_done)

    saved_moments = dict(zip(sorted(moments), pairs, strict=True)) if saved.version > 2 else _migrate(model, pairs)
    for path in moments.keys() & saved_moments.keys():
        for variable, values in zip(moments[path], saved_moments[path], strict=True):
            variable.assign(values.reshape(variable.shape))


def _variables(model: keras.Model) -> tuple[list[Any], Moments]:
    counters, pairs = _counters_and_pairs(model.optimizer.variables)
    return counters, {variable.path: pair for variable, pair in zip(model.trainable_variables, pairs, strict=True)}


def _counters_and_pairs(state: list[Any]) -> tuple[list[Any], list[list[Any]]]:
    arrays = [each for each in state if len(each.shape)]
    return [each for each in state if not len(each.shape)], [arrays[at : at + 2] for at in range(0, len(arrays), 2)]


def _migrate(model: keras.Model, pairs: list[list[Any]]) -> Moments:
    """Versions 1 and 2 list each convolution's kernel, bias and gamma, without paths and by depth in the graph.

    Convolutions of one shape come in the cfg's order there, so the kernels' shapes tell them apart.
    """
    by_shape: dict[tuple[int, ...], list[list[Any]]] = defaultdict(list)
    for pair in pairs:
        if pair[0].ndim == 4:
            by_shape[pair[0].shape].append(convolution := [])
        convolution.append(pair)

    network = describe(model)
    moments: Moments = {}
    for place in network.weighted_layers:
        (index, layer, _), (filters, inputs, height, width) = place, place.shapes["kernel"]
        conv = model.get_layer(keras_name(index, layer))
        candidates = by_shape[height, width, inputs, filters]
        if conv.trainable and candidates:
            norm = model.get_layer(norm_name(index)) if layer.batch_normalize else None
            variables = [conv.kernel, norm.beta, norm.gamma] if norm else [conv.kernel, conv.bias]
            moments |= {variable.path: pair for variable, pair in zip(variables, candidates.pop(0), strict=False)}
    return moments

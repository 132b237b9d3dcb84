"""`load_model`: any model that yolo3 reads, as a `keras.Model`."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

from yolo3.errors import Yolo3Error, listed
from yolo3.models.keras.builder import build_model
from yolo3.models.keras.keras_import import keras
from yolo3.models.loading import ModelLike, ModelOptions, class_names_of
from yolo3.models.start import load_source, starting_point
from yolo3.models.weights import StoredWeights

log = logging.getLogger(__name__)


def load_model(
    model: ModelLike | None = None,
    *,
    new_classes: Iterable[str] | None = None,
    from_scratch: bool = False,
    seed: int = 0,
    **options: Unpack[ModelOptions],
) -> keras.Model:
    """A Keras model of built-in layers that records its own anchors, masks, resize mode and class names.

    It takes (images, height, width, 3) RGB in 0..1, and gives a list with each head's raw output. A layer's name ends
    in the number of its cfg section, as in `conv_12`, and the heads are `head_0`, `head_1` and so on.

    Args:
        model: A model's name, a model file, a Darknet backbone or cfg, or a Keras model to copy.
        new_classes: Names to make new heads for, to fine-tune. Classes that the model knows keep their weights.
        from_scratch: Take the model's layers, but not its weights.
        seed: The random seed for the new weights.
    """
    network = load_source(model, not from_scratch, **options)
    if new_classes is not None:
        return build_model(starting_point(network, _checked_names(new_classes), seed=seed).network)
    if not isinstance(network.weights, StoredWeights) and len(list(network.weights)) < len(network.weighted_layers):
        names = class_names_of(network, options.get("classes"), options.get("encoding", "utf-8"))
        start = starting_point(replace(network, class_names=names), names, seed=seed)
        log.warning("%s. It must be trained before it finds anything.", start.summary)
        network = start.network
    return build_model(network)


def _checked_names(given: Iterable[str]) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise Yolo3Error("`new_classes` must be a list of names, such as data.class_names")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise Yolo3Error(f"`new_classes` has {listed(repeated)} more than once")
    return [str(name) for name in names]

"""`Network`: typed layers, NumPy weights, and what is needed to use them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Literal

import msgspec
import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.models.anchors import Anchors
from yolo3.models.hashing import remembered
from yolo3.models.heads import Yolo, with_each_anchor_once
from yolo3.models.layers.layer import Layer, LayerError, Shape, trace_shapes
from yolo3.models.layers.weighted import Convolutional
from yolo3.models.weights import FoldedWeights, LayerWeights, StoredWeights

Resize = Literal["letterbox", "stretch"]
DARKNET_EPSILON = 1e-5
MAX_LAYERS, MAX_PARAMETERS, MAX_SIDE = 2000, 500_000_000, 8192
_MAX_LAYER_OUTPUT = 2**31


@dataclass(frozen=True, repr=False)
class Network:
    layers: tuple[Layer, ...]
    size: tuple[int, int] = (416, 416)  # height, width
    resize: Resize = "letterbox"
    channels: int = 3
    epsilon: float = DARKNET_EPSILON
    class_names: tuple[str, ...] = ()
    official: str = ""  # the name of the published weights, if it has those
    trained_on: frozenset[str] = field(default=frozenset(), compare=False)  # the images' content ids
    stated_weights_id: str = field(default="", compare=False)  # an ONNX file cannot give its weights
    weights: Iterable[LayerWeights] = field(default=(), compare=False)
    name: str = field(default="", compare=False)

    def __repr__(self) -> str:
        return f"<Network {self.name}: {len(self.layers)} layers, {self.size[1]}x{self.size[0]} {self.resize}>"

    @cached_property
    def shapes(self) -> list[Shape]:
        return trace_shapes(self.layers, Shape(self.channels, *self.size))

    @property
    def convolutions(self) -> list[tuple[Convolutional, int]]:
        """Each with its number of input channels, in the order of the weights."""
        inputs = [self.channels, *(shape.channels for shape in self.shapes)]
        return [(layer, inputs[index]) for index, layer in enumerate(self.layers) if isinstance(layer, Convolutional)]

    @property
    def convolution_indices(self) -> list[int]:
        return [index for index, layer in enumerate(self.layers) if isinstance(layer, Convolutional)]

    @property
    def output_indices(self) -> list[int]:
        """The layers that the heads read."""
        return [index - 1 for index, layer in enumerate(self.layers) if isinstance(layer, Yolo)]

    @cached_property
    def heads(self) -> list[Yolo]:
        return [layer for layer in self.layers if isinstance(layer, Yolo)]

    @property
    def head_shapes(self) -> list[Shape]:
        return [shape for layer, shape in zip(self.layers, self.shapes, strict=True) if isinstance(layer, Yolo)]

    @property
    def cell_sizes(self) -> list[tuple[float, float]]:
        """For each head, the width and height of a cell in input pixels."""
        return [(self.size[1] / shape.width, self.size[0] / shape.height) for shape in self.head_shapes]

    @property
    def anchors(self) -> Anchors:
        return self.heads[0].anchors

    @property
    def masks(self) -> list[tuple[int, ...]]:
        return [head.mask for head in self.heads]

    @property
    def class_count(self) -> int:
        return self.heads[0].classes

    @cached_property
    def stride(self) -> int:
        return max(1, int(max(shape.stride for shape in self.shapes)))

    @cached_property
    def takes_any_size(self) -> bool:
        """Whether every grid is an exact fraction of the input, so that any multiple of the stride will do."""
        return all((shape.height * shape.stride, shape.width * shape.stride) == self.size for shape in self.shapes)

    @property
    def float_counts(self) -> list[int]:
        """For each convolution."""
        return [sum(map(prod, layer.weight_shapes(inputs))) for layer, inputs in self.convolutions]

    @property
    def parameter_count(self) -> int:
        return sum(self.float_counts)

    @property
    def masks_in_words(self) -> str:
        return " and ".join(head.mask_text for head in self.heads)

    def check(self) -> None:
        """Raises ValueError, or `LayerError` where one layer is to blame."""
        if len(self.layers) > MAX_LAYERS:
            raise ValueError(f"has {len(self.layers):,} layers, and the limit is {MAX_LAYERS:,}")
        if not 0 < min(self.size) <= max(self.size) <= MAX_SIDE:
            raise ValueError(f"has an input of {self.size[1]}x{self.size[0]}, but a side must be from 1 to {MAX_SIDE}")
        if not self.heads:
            raise ValueError("has no [yolo] layer, so it is not a YOLOv3 or YOLOv4 detector")
        for index, (layer, shape) in enumerate(zip(self.layers, self.shapes, strict=True)):
            values = shape.channels * shape.height * shape.width
            if values > _MAX_LAYER_OUTPUT or not 1 / MAX_SIDE <= shape.stride <= MAX_SIDE:
                size = f"{shape.width}x{shape.height}x{shape.channels}"
                raise LayerError(index, f"gives {size} values, which is past the limit")
            if isinstance(layer, Yolo) and (
                layer.classes != self.class_count or len(layer.anchors) != len(self.anchors)
            ):
                raise LayerError(index, "has another number of classes or anchors than the first [yolo] layer")
        if self.parameter_count > MAX_PARAMETERS:
            raise ValueError(f"has {self.parameter_count:,} parameters, and the limit is {MAX_PARAMETERS:,}")

    def fingerprint(self) -> str:
        """Changes with whatever changes the heads' outputs or their meaning. Empty for weights in memory."""
        if not isinstance(self.weights, StoredWeights):
            return ""
        return hashlib.sha256(msgspec.json.encode((self.weights.sha256(), self.layers, self.epsilon))).hexdigest()

    def weights_id(self) -> str:
        """The same for every file that these weights are exported to. Empty where it is not known."""

        def digest() -> bytes:
            total = hashlib.sha256()
            for kernel, bias, norm in self.weights:  # not the variances, which take up a change of epsilon
                for values in (kernel, bias, norm.gamma, norm.mean) if norm else (kernel, bias):
                    total.update(np.ascontiguousarray(values, "<f4").data)
            return total.digest()

        if not isinstance(self.weights, StoredWeights):
            return digest().hex()
        if self.weights.read is None:
            return self.stated_weights_id
        return remembered(f"weights {self.weights.sha256()} {self.float_counts}", digest).hex()

    def folded(self) -> "Network":
        """The same function without batch norm."""
        plain = [
            msgspec.structs.replace(layer, batch_normalize=False) if isinstance(layer, Convolutional) else layer
            for layer in self.layers
        ]
        return replace(self, layers=tuple(plain), weights=FoldedWeights(self.weights, self.epsilon))

    def with_weights_of(self, other: "Network") -> "Network":
        return replace(self, weights=other.weights, trained_on=other.trained_on, official="")

    def with_size(self, size: tuple[int, int]) -> "Network":
        height, width = size
        if min(size) < 1 or height % self.stride or width % self.stride:
            raise Yolo3Error(f"the input size is {width}x{height}, but must be a multiple of {self.stride}, like 416")
        resized = replace(self, size=size)
        try:
            resized.check()
        except ValueError as error:
            where = f"layer {error.index}" if isinstance(error, LayerError) else "the network"
            raise Yolo3Error(f"at size {width}x{height}, {where} {error}") from error
        return resized

    def with_heads(self, heads: Sequence[Yolo]) -> "Network":
        remaining = iter(heads)
        return replace(self, layers=tuple(next(remaining) if isinstance(old, Yolo) else old for old in self.layers))

    def with_anchors(self, anchors: Sequence[tuple[float, float]]) -> "Network":
        return self.with_heads([msgspec.structs.replace(head, anchors=tuple(anchors)) for head in self.heads])

    def with_masks(self, masks: Sequence[tuple[int, ...]]) -> "Network":
        pairs = zip(self.heads, masks, strict=True)
        return self.with_heads([msgspec.structs.replace(head, mask=mask) for head, mask in pairs])

    def with_plain_masks(self) -> "Network":
        return self.with_heads(with_each_anchor_once(self.heads))

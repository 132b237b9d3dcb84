"""`Network`: typed layers, NumPy weights, and what is needed to use them."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import msgspec
import numpy as np
from msgspec import structs

from yolo3.errors import Yolo3Error
from yolo3.models.anchors import Anchors
from yolo3.models.hashing import remembered
from yolo3.models.heads.head import CellSize, Head, Resize
from yolo3.models.heads.yolo import Yolo, with_each_anchor_once
from yolo3.models.layers.layer import Layer, LayerError, Shape, trace_shapes
from yolo3.models.layers.spatial import Crop
from yolo3.models.layers.weighted import Connected, Convolutional, Weighted, WeightedLayer
from yolo3.models.weights import FoldedWeights, LayerWeights, StoredWeights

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
    stated_weights_id: str = field(default="", compare=False)  # an exported graph cannot give its weights
    weights: Iterable[LayerWeights] = field(default=(), compare=False)
    name: str = field(default="", compare=False)
    pinned: bool = field(default=False, compare=False)  # to `size`, though its layers would take any
    resize_is_known: bool = field(default=True, compare=False)  # false for a cfg that does not say

    def __repr__(self) -> str:
        return f"<Network {self.name}: {len(self.layers)} layers, {self.size[1]}x{self.size[0]} {self.resize}>"

    @cached_property
    def shapes(self) -> list[Shape]:
        return trace_shapes(self.layers, Shape(self.channels, *self.size))

    @property
    def input_shapes(self) -> list[Shape]:
        """Of what comes before each layer."""
        return [Shape(self.channels, *self.size), *self.shapes[:-1]]

    @property
    def weighted_layers(self) -> list[WeightedLayer]:
        """In the order of the weights."""
        places = enumerate(zip(self.layers, self.input_shapes, strict=True))
        return [WeightedLayer(index, layer, before) for index, (layer, before) in places if isinstance(layer, Weighted)]

    @property
    def graph_layers(self) -> list[Layer]:
        """The layers as they are built: without the activations that the heads take over."""
        layers = list(self.layers)
        for index, head in zip(self.output_indices, self.heads, strict=True):
            if head.takes_over:
                layers[index] = structs.replace(layers[index], activation="linear")
        return layers

    @property
    def output_indices(self) -> list[int]:
        """The layers that the heads read."""
        return [index - 1 for index, layer in enumerate(self.layers) if isinstance(layer, Head)]

    @cached_property
    def heads(self) -> list[Head]:
        return [layer for layer in self.layers if isinstance(layer, Head)]

    @property
    def anchored_heads(self) -> list[Yolo]:
        """All the heads, or for YOLOv1 none."""
        return [head for head in self.heads if isinstance(head, Yolo)]

    @property
    def head_shapes(self) -> list[Shape]:
        return [shape for layer, shape in zip(self.layers, self.shapes, strict=True) if isinstance(layer, Head)]

    @property
    def cell_sizes(self) -> list[CellSize]:
        return [(self.size[1] / shape.width, self.size[0] / shape.height) for shape in self.head_shapes]

    @property
    def anchors(self) -> Anchors:
        """As the cfg has them: in multiples of `anchor_unit`."""
        return next((head.anchors for head in self.anchored_heads), ())

    @property
    def anchor_unit(self) -> CellSize:
        """In input pixels: one pixel, or for YOLOv2 one cell."""
        return self.anchored_heads[0].anchor_unit(self.cell_sizes[0])

    @property
    def masks(self) -> list[tuple[int, ...]]:
        return [head.mask for head in self.anchored_heads]

    @property
    def class_count(self) -> int:
        return self.heads[0].classes

    @cached_property
    def stride(self) -> int:
        return max(1, int(max(shape.stride for shape in self.shapes)))

    @cached_property
    def has_fixed_size(self) -> bool:
        """Whether its graphs are built for `size` alone."""
        return self.pinned or any(layer.needs_fixed_size for layer in self.layers)

    @cached_property
    def takes_any_size(self) -> bool:
        """Whether every grid is an exact fraction of the input, so that any multiple of the stride will do."""
        grids = [shape for shape in self.shapes if shape.stride or shape.size > shape.channels]
        is_exact = all((grid.height * grid.stride, grid.width * grid.stride) == self.size for grid in grids)
        return is_exact and not self.has_fixed_size

    @property
    def float_counts(self) -> list[int]:
        """For each layer that has weights."""
        return [each.float_count for each in self.weighted_layers]

    @property
    def parameter_count(self) -> int:
        return sum(self.float_counts)

    @property
    def weighted_noun(self) -> str:
        are_convolutions = all(isinstance(layer, Convolutional) for _, layer, _ in self.weighted_layers)
        return "convolutions" if are_convolutions else "layers with weights"

    @property
    def masks_in_words(self) -> str:
        return " and ".join(head.mask_text for head in self.anchored_heads) or "none"

    def check(self) -> None:
        """Raises ValueError, or `LayerError` where one layer is to blame."""
        if len(self.layers) > MAX_LAYERS:
            raise ValueError(f"has {len(self.layers):,} layers, and the limit is {MAX_LAYERS:,}")
        if not 0 < min(self.size) <= max(self.size) <= MAX_SIDE:
            raise ValueError(f"has an input of {self.size[1]}x{self.size[0]}, but a side must be from 1 to {MAX_SIDE}")
        if not self.heads:
            raise ValueError("has no head, such as [yolo], [region] or [detection], so it is not a detector")
        for index, (layer, shape) in enumerate(zip(self.layers, self.shapes, strict=True)):
            if shape.size > _MAX_LAYER_OUTPUT or (shape.stride and not 1 / MAX_SIDE <= shape.stride <= MAX_SIDE):
                raise LayerError(index, f"gives {shape} values, which is past the limit")
            if isinstance(layer, Head):
                self._check_head(index, layer)
        if self.parameter_count > MAX_PARAMETERS:
            raise ValueError(f"has {self.parameter_count:,} parameters, and the limit is {MAX_PARAMETERS:,}")

    def _check_head(self, index: int, head: Head) -> None:
        if type(head) is not type(self.heads[0]):
            raise LayerError(index, "is another kind of head than the first one, which is not implemented")
        if head.classes != self.class_count or (isinstance(head, Yolo) and len(head.anchors) != len(self.anchors)):
            raise LayerError(index, "has another number of classes or anchors than the first head")
        if head.takes_over:
            before = self.layers[index - 1]
            if not (index and isinstance(before, Convolutional) and before.activation == head.takes_over):
                raise LayerError(index, f"needs activation={head.takes_over} in the convolution before it")
            if any({index - 1, index} & set(layer.earlier_inputs) for layer in self.layers):
                raise LayerError(index, "is read by a later layer, or the convolution before it is; not implemented")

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

    def folded(self) -> Network:
        """The same function without batch norm."""
        plain = [
            structs.replace(layer, batch_normalize=False)
            if isinstance(layer, Weighted) and layer.batch_normalize
            else layer
            for layer in self.layers
        ]
        return replace(self, layers=tuple(plain), weights=FoldedWeights(self.weights, self.epsilon))

    def with_weights_of(self, other: Network) -> Network:
        return replace(self, weights=other.weights, trained_on=other.trained_on, official="")

    def with_size(self, size: tuple[int, int]) -> Network:
        height, width = size
        if size == self.size:
            return self
        resized = replace(self, size=size)
        if self.has_fixed_size and (reason := self._why_the_size_is_fixed()):
            raise Yolo3Error(f"{self.name} takes only {self.size[1]}x{self.size[0]}, not {width}x{height}: {reason}")
        if min(size) < 1 or height % self.stride or width % self.stride:
            example = 416 + -416 % self.stride
            raise Yolo3Error(
                f"the input size is {width}x{height}, but must be a multiple of {self.stride}, like {example}"
            )
        try:
            resized.check()
        except ValueError as error:
            where = f"layer {error.index}" if isinstance(error, LayerError) else "the network"
            raise Yolo3Error(f"at size {width}x{height}, {where} {error}") from error
        return resized

    def _why_the_size_is_fixed(self) -> str | None:
        if any(isinstance(layer, Crop) for layer in self.layers):
            return "its [crop] layer is made for that size"
        trained = self.weighted_layers
        if not isinstance(self.weights, StoredWeights):
            trained = trained[: len(list(self.weights))]
        if sized := [layer for _, layer, _ in trained if layer.needs_fixed_size]:
            return f"the weights of its [{sized[0].kind()}] layer fit no other size"
        if isinstance(self.weights, StoredWeights) and self.weights.read is None:
            return "export it again with that `size`"
        return None

    def with_classes(self, classes: int) -> Network:
        """The layers for this many classes, without weights. Raises `LayerError`."""
        layers = list(self.layers)
        for index, old in zip(self.output_indices, self.heads, strict=True):
            head, output = old.with_classes(classes), layers[index]
            if isinstance(output, Connected) and not output.batch_normalize:
                layers[index] = structs.replace(output, output=head.input_channels)
            elif isinstance(output, Convolutional) and output.groups == 1 and not output.batch_normalize:
                layers[index] = structs.replace(output, filters=head.input_channels)
            else:
                raise LayerError(index + 1, "needs a plain convolution or [connected] layer just before each head")
            layers[index + 1] = head
        return replace(self, layers=tuple(layers), weights=())

    def with_heads(self, heads: Sequence[Yolo]) -> Network:
        """In place of `anchored_heads`."""
        remaining = iter(heads)
        return replace(self, layers=tuple(next(remaining) if isinstance(old, Yolo) else old for old in self.layers))

    def with_anchors(self, anchors: Sequence[tuple[float, float]]) -> Network:
        return self.with_heads([structs.replace(head, anchors=tuple(anchors)) for head in self.anchored_heads])

    def with_masks(self, masks: Sequence[tuple[int, ...]]) -> Network:
        pairs = zip(self.anchored_heads, masks, strict=True)
        return self.with_heads([structs.replace(head, mask=mask) for head, mask in pairs])

    def with_plain_masks(self) -> Network:
        return self.with_heads(with_each_anchor_once(self.anchored_heads))

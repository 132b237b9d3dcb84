"""The layer types. A layer reads the one before it; `source` and `sources` are absolute layer numbers."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

Activation = Literal["leaky", "linear", "relu", "relu6", "logistic", "mish", "swish"]
Positive = Annotated[int, Meta(ge=1, le=2**31)]
Count = Annotated[int, Meta(ge=0, le=2**31)]
LEAKY_SLOPE = 0.1


class _Layer(Struct, frozen=True, tag=str.lower):
    pass


class Convolutional(_Layer, frozen=True):
    filters: Positive
    size: Positive = 1
    stride: Positive = 1
    padding: Count = 0  # on each of the four sides
    groups: Positive = 1
    batch_normalize: bool = True
    activation: Activation = "leaky"


class Shortcut(_Layer, frozen=True):
    source: int
    activation: Activation = "linear"


class Route(_Layer, frozen=True):
    sources: Annotated[tuple[int, ...], Meta(min_length=1)]
    groups: Positive = 1
    group_id: Count = 0


class MaxPool(_Layer, frozen=True):
    size: Positive
    stride: Positive
    padding: Count  # in total; the smaller half goes first


class Upsample(_Layer, frozen=True):
    stride: Positive = 2


class Dropout(_Layer, frozen=True):
    probability: Annotated[float, Meta(ge=0, lt=1)] = 0.5


class Yolo(_Layer, frozen=True):
    classes: Positive
    anchors: tuple[tuple[float, float], ...]  # every head's (width, height), in input pixels
    mask: Annotated[tuple[Count, ...], Meta(min_length=1)]
    scale_x_y: Annotated[float, Meta(gt=0, le=100)] = 1.0
    nms_kind: Literal["default", "greedynms", "diounms"] = "default"
    beta_nms: Annotated[float, Meta(ge=0, le=100)] = 0.6


Layer = Convolutional | Shortcut | Route | MaxPool | Upsample | Dropout | Yolo


class Shape(NamedTuple):
    channels: int
    height: int
    width: int
    stride: float = 1  # input pixels to a cell


class LayerError(ValueError):
    """A layer that does not fit its inputs."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def trace_shapes(layers: Sequence[Layer], image: Shape) -> list[Shape]:
    """Every layer's output shape."""
    shapes: list[Shape] = []
    for index, layer in enumerate(layers):
        try:
            shapes.append(_output_shape(layer, shapes[-1] if shapes else image, shapes))
        except ValueError as error:
            raise LayerError(index, str(error)) from error
    return shapes


def convolutions(layers: Sequence[Layer], shapes: Sequence[Shape], image: Shape) -> Iterator[tuple[Convolutional, int]]:
    """Each convolution with its number of input channels, in the order of the weights."""
    for layer, before in zip(layers, [image, *shapes], strict=False):
        if isinstance(layer, Convolutional):
            yield layer, before.channels


def _output_shape(layer: Layer, before: Shape, earlier: list[Shape]) -> Shape:
    match layer:
        case Convolutional():
            if before.channels % layer.groups or layer.filters % layer.groups:
                raise ValueError(f"groups={layer.groups} must divide {before.channels} inputs and the filters")
            return _slide(before, layer.size, layer.stride, 2 * layer.padding)._replace(channels=layer.filters)
        case MaxPool():
            if layer.padding >= layer.size:
                raise ValueError(f"padding={layer.padding} is not implemented; it must be below size={layer.size}")
            return _slide(before, layer.size, layer.stride, layer.padding)
        case Upsample(stride=factor):
            return Shape(before.channels, before.height * factor, before.width * factor, before.stride / factor)
        case Shortcut():
            _same_grid([before, *_pick([layer.source], earlier)])
        case Route():
            parts = _same_grid(_pick(layer.sources, earlier))
            if layer.group_id >= layer.groups or any(part.channels % layer.groups for part in parts):
                raise ValueError(f"groups={layer.groups} must divide each input's channels and exceed group_id")
            return parts[0]._replace(channels=sum(part.channels for part in parts) // layer.groups)
        case Yolo():
            if max(layer.mask) >= len(layer.anchors):
                raise ValueError(f"mask names anchor {max(layer.mask)}, but there are only {len(layer.anchors)}")
            needed = len(layer.mask) * (5 + layer.classes)
            if before.channels != needed:
                raise ValueError(
                    f"classes={layer.classes} needs filters={needed} in the layer before, which has {before.channels}"
                )
    return before


def _slide(before: Shape, size: int, stride: int, padding: int) -> Shape:
    height, width = ((side + padding - size) // stride + 1 for side in (before.height, before.width))
    if min(height, width) < 1:
        raise ValueError(f"size={size} is larger than its {before.width}x{before.height} input")
    return Shape(before.channels, height, width, before.stride * stride)


def _pick(sources: Sequence[int], earlier: list[Shape]) -> list[Shape]:
    for source in sources:
        if not 0 <= source < len(earlier):
            raise ValueError(f"refers to layer {source}, which is not an earlier layer")
    return [earlier[source] for source in sources]


def _same_grid(parts: list[Shape]) -> list[Shape]:
    grids = sorted({f"{part.width}x{part.height}" for part in parts})
    if len(grids) > 1:
        raise ValueError(f"joins grids of {' and '.join(grids)}; is the input size a multiple of 32?")
    return parts

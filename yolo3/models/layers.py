"""The layer types. Each owns its cfg keys, its output shape and the shapes of its weights.

A layer reads the one before it. `source` and `sources` are absolute layer numbers.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from msgspec import Meta, Struct, structs

from yolo3.models.darknet.section import Section, comma_separated

Activation = Literal["leaky", "linear", "relu", "relu6", "logistic", "mish", "swish"]
Positive = Annotated[int, Meta(ge=1, le=2**31)]
Count = Annotated[int, Meta(ge=0, le=2**31)]
LEAKY_SLOPE = 0.1


class Shape(NamedTuple):
    channels: int
    height: int
    width: int
    stride: float = 1  # input pixels to a cell


class Layer(Struct, frozen=True, tag=str.lower):
    """A subclass is read from the cfg section of its own name, in lower case."""

    @classmethod
    def kind(cls) -> str:
        return cls.__name__.lower()

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        raise NotImplementedError

    def cfg_keys(self, index: int) -> dict[str, Any]:
        """None marks a key that is at Darknet's default. `index` is the layer's number."""
        return structs.asdict(self)

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        """From the previous layer's shape and every earlier one. Raises ValueError if the layer does not fit."""
        return before

    def weight_shapes(self, inputs: int) -> list[tuple[int, ...]]:
        """In the order of a `.weights` file, for this many input channels."""
        return []


def layer_types() -> dict[str, type[Layer]]:
    return {each.kind(): each for each in Layer.__subclasses__()}


class Convolutional(Layer, frozen=True):
    filters: Positive
    size: Positive = 1
    stride: Positive = 1
    padding: Count = 0  # on each of the four sides
    groups: Positive = 1
    batch_normalize: bool = True
    activation: Activation = "leaky"

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        size, padding = section.take("size", int, 1), section.take("padding", int, 0)
        return cls(
            filters=section.take("filters", int, 1),
            size=size,
            stride=section.take("stride", int, 1),
            padding=size // 2 if section.take("pad", int, 0) else padding,
            groups=section.take("groups", int, 1),
            batch_normalize=bool(section.take("batch_normalize", int, 0)),
            activation=section.choice("activation", get_args(Activation), "logistic"),
        )

    def cfg_keys(self, index: int) -> dict[str, Any]:
        is_half_the_size = self.padding == self.size // 2
        return {
            "batch_normalize": 1 if self.batch_normalize else None,
            "filters": self.filters,
            "size": self.size,
            "stride": self.stride,
            "pad": 1 if is_half_the_size else None,
            "padding": None if is_half_the_size else self.padding,
            "groups": self.groups if self.groups > 1 else None,
            "activation": self.activation,
        }

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        if before.channels % self.groups or self.filters % self.groups:
            raise ValueError(f"groups={self.groups} must divide {before.channels} inputs and the filters")
        return _slide(before, self.size, self.stride, 2 * self.padding)._replace(channels=self.filters)

    def kernel_shape(self, inputs: int) -> tuple[int, int, int, int]:
        return self.filters, inputs // self.groups, self.size, self.size

    def weight_shapes(self, inputs: int) -> list[tuple[int, ...]]:
        """The bias, then a batch norm's gamma, mean and variance, then the kernel."""
        vector = (self.filters,)
        norm = [vector, vector, vector] if self.batch_normalize else []
        return [vector, *norm, self.kernel_shape(inputs)]


class Shortcut(Layer, frozen=True):
    source: int
    activation: Activation = "linear"

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        source = section.take("from", section.layer_number)
        return cls(source, section.choice("activation", get_args(Activation), "linear"))

    def cfg_keys(self, index: int) -> dict[str, Any]:
        return {"from": self.source - index, "activation": self.activation}

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        _require_same_grid([before, *_pick([self.source], earlier)])
        return before


class Route(Layer, frozen=True):
    sources: Annotated[tuple[int, ...], Meta(min_length=1)]
    groups: Positive = 1
    group_id: Count = 0

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        sources = section.take("layers", comma_separated(section.layer_number))
        return cls(sources, section.take("groups", int, 1), section.take("group_id", int, 0))

    def cfg_keys(self, index: int) -> dict[str, Any]:
        groups = {"groups": self.groups, "group_id": self.group_id} if self.groups > 1 else {}
        return {"layers": ",".join(str(source - index) for source in self.sources), **groups}

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        parts = _pick(self.sources, earlier)
        _require_same_grid(parts)
        if self.group_id >= self.groups or any(part.channels % self.groups for part in parts):
            raise ValueError(f"groups={self.groups} must divide each input's channels and exceed group_id")
        return parts[0]._replace(channels=sum(part.channels for part in parts) // self.groups)


class MaxPool(Layer, frozen=True):
    size: Positive
    stride: Positive
    padding: Count  # in total; the smaller half goes first

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        stride = section.take("stride", int, 1)
        size = section.take("size", int, stride)
        return cls(size, stride, section.take("padding", int, size - 1))

    def cfg_keys(self, index: int) -> dict[str, Any]:
        padding = None if self.padding == self.size - 1 else self.padding
        return {"size": self.size, "stride": self.stride, "padding": padding}

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        if self.padding >= self.size:
            raise ValueError(f"padding={self.padding} is not implemented; it must be below size={self.size}")
        return _slide(before, self.size, self.stride, self.padding)


class Upsample(Layer, frozen=True):
    stride: Positive = 2

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        return cls(section.take("stride", int, 2))

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        factor = self.stride
        return Shape(before.channels, before.height * factor, before.width * factor, before.stride / factor)


class Dropout(Layer, frozen=True):
    probability: Annotated[float, Meta(ge=0, lt=1)] = 0.5

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        return cls(section.take("probability", float, 0.2))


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
            shapes.append(layer.output_shape(shapes[-1] if shapes else image, shapes))
        except ValueError as error:
            raise LayerError(index, str(error)) from error
    return shapes


def _slide(before: Shape, size: int, stride: int, padding: int) -> Shape:
    height, width = ((side + padding - size) // stride + 1 for side in (before.height, before.width))
    if min(height, width) < 1:
        raise ValueError(f"size={size} is larger than its {before.width}x{before.height} input")
    return Shape(before.channels, height, width, before.stride * stride)


def _pick(sources: Sequence[int], earlier: Sequence[Shape]) -> list[Shape]:
    for source in sources:
        if not 0 <= source < len(earlier):
            raise ValueError(f"refers to layer {source}, which is not an earlier layer")
    return [earlier[source] for source in sources]


def _require_same_grid(parts: Sequence[Shape]) -> None:
    grids = sorted({f"{part.width}x{part.height}" for part in parts})
    if len(grids) > 1:
        raise ValueError(f"joins grids of {' and '.join(grids)}; is the input size a multiple of 32?")

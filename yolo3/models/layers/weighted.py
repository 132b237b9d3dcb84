"""The layers that have weights."""

from collections.abc import Sequence
from math import prod
from typing import Any, ClassVar, NamedTuple, Self

from msgspec import structs

from yolo3.models.darknet.section import Section
from yolo3.models.layers.layer import Activation, Count, Layer, Positive, Shape, slide, take_activation

WeightShapes = dict[str, tuple[int, ...]]  # by name, in the order of a `.weights` file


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
            activation=take_activation(section, "logistic"),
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
        return slide(before, self.size, self.stride, 2 * self.padding)._replace(channels=self.filters)

    def weight_shapes(self, before: Shape) -> WeightShapes:
        kernel = (self.filters, before.channels // self.groups, self.size, self.size)
        return {"bias": (self.filters,), **_norm_shapes(self.filters, self.batch_normalize), "kernel": kernel}


class Connected(Layer, frozen=True):
    """A dense layer. It reads its input channel by channel, then row by row."""

    output: Positive
    batch_normalize: bool = False
    activation: Activation = "linear"

    needs_fixed_size = True

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        output, batch_normalize = section.take("output", int, 1), bool(section.take("batch_normalize", int, 0))
        return cls(output, batch_normalize, take_activation(section, "logistic"))

    def cfg_keys(self, index: int) -> dict[str, Any]:
        return structs.asdict(self) | {"batch_normalize": 1 if self.batch_normalize else None}

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        return Shape(self.output, 1, 1, stride=0)

    def weight_shapes(self, before: Shape) -> WeightShapes:
        norm = _norm_shapes(self.output, self.batch_normalize)
        return {"bias": (self.output,), "kernel": (self.output, before.size), **norm}


class Local(Layer, frozen=True):
    """A convolution with a kernel and a bias of its own at each location."""

    filters: Positive
    size: Positive = 1
    stride: Positive = 1
    pad: Count = 0  # pixels on each of the four sides
    activation: Activation = "leaky"

    batch_normalize: ClassVar[bool] = False
    needs_fixed_size = True

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        filters, size, stride = (section.take(key, int, 1) for key in ("filters", "size", "stride"))
        return cls(filters, size, stride, section.take("pad", int, 0), take_activation(section, "logistic"))

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        shape = slide(before, self.size, self.stride, 2 * self.pad)
        if self.pad and shape != slide(before, 1, self.stride, 0):  # Darknet would read the wrong pixels
            raise ValueError(f"pad={self.pad} is not implemented; it counts pixels, and must be 0 or (size - 1) / 2")
        return shape._replace(channels=self.filters)

    def weight_shapes(self, before: Shape) -> WeightShapes:
        locations = self.output_shape(before, ()).size // self.filters
        kernel = (locations, self.filters, before.channels, self.size, self.size)
        return {"bias": (self.filters, locations), "kernel": kernel}


Weighted = Convolutional | Connected | Local


class WeightedLayer(NamedTuple):
    """A layer with weights, in its place in a network."""

    number: int
    layer: Weighted
    before: Shape

    @property
    def shapes(self) -> WeightShapes:
        return self.layer.weight_shapes(self.before)

    @property
    def fan_in(self) -> int:
        """How many inputs each output has."""
        return prod(self.shapes["kernel"]) // prod(self.shapes["bias"])

    @property
    def float_count(self) -> int:
        return sum(map(prod, self.shapes.values()))


def _norm_shapes(outputs: int, batch_normalize: bool) -> WeightShapes:
    return dict.fromkeys(("gamma", "mean", "variance"), (outputs,)) if batch_normalize else {}

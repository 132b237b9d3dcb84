"""The layers that only pool, move or drop the previous layer's values."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from msgspec import Meta

from yolo3.models.darknet.section import Section
from yolo3.models.layers.layer import Count, Layer, Positive, Shape, slide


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
        return slide(before, self.size, self.stride, self.padding)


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

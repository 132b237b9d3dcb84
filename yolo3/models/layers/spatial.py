"""The layers that only pool, move or drop the previous layer's values."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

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


class AvgPool(Layer, frozen=True):
    """The mean over the whole grid."""

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        return cls()

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        return Shape(before.channels, 1, 1, stride=0)


class Crop(Layer, frozen=True):
    """The centre of its input. With `adjust`, 0..1 becomes -1..1."""

    height: Positive
    width: Positive
    adjust: bool = True

    needs_fixed_size = True
    training_keys = ("flip", "angle", "saturation", "exposure", "shift")

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        height, width = section.take("crop_height", int, 1), section.take("crop_width", int, 1)
        return cls(height, width, not section.take("noadjust", int, 0))

    def cfg_keys(self, index: int) -> dict[str, Any]:
        return {"crop_height": self.height, "crop_width": self.width, "noadjust": None if self.adjust else 1}

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        if self.height > before.height or self.width > before.width:
            raise ValueError(f"{self.width}x{self.height} is larger than its {before.width}x{before.height} input")
        return before._replace(height=self.height, width=self.width)

    def corner(self, before: Shape) -> tuple[int, int]:
        """The first row and column that are kept."""
        return (before.height - self.height) // 2, (before.width - self.width) // 2


class Reorg3d(Layer, frozen=True):
    """Space to depth: the pixels of each block go into the channels, row by row. `reverse` undoes it."""

    stride: Positive
    reverse: bool = False

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        return cls(section.take("stride", int, 1), bool(section.take("reverse", int, 0)))

    def cfg_keys(self, index: int) -> dict[str, Any]:
        return {"stride": self.stride, "reverse": 1 if self.reverse else None}

    @property
    def needs_fixed_size(self) -> bool:  # type: ignore[override]
        """Keras's `Reshape` allows only one unknown side."""
        return self.reverse

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        (channels, height, width, stride), step = before, self.stride
        if self.reverse:
            _require_whole_blocks(before, step)
            return Shape(channels // step**2, height * step, width * step, stride / step)
        if height % step or width % step:
            raise ValueError(f"stride={step} must divide its {width}x{height} input")
        return Shape(channels * step**2, height // step, width // step, stride * step)


class Reorg(Reorg3d, frozen=True):
    """YOLOv2's. It has the shape of space to depth, but another order. In `reverse` the two are the same.

    It views its channels-first input as `view`, takes that from space to depth, and views the result as its output.
    """

    needs_fixed_size = True
    neutral_values: ClassVar = {"flatten": "0", "extra": "0"}

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        _require_whole_blocks(before, self.stride)
        return super().output_shape(before, earlier)

    def view(self, before: Shape) -> tuple[int, int, int]:
        return before.channels // self.stride**2, before.height * self.stride, before.width * self.stride


def _require_whole_blocks(before: Shape, stride: int) -> None:
    if before.channels % stride**2:
        raise ValueError(f"stride={stride} needs a multiple of {stride**2} channels, but gets {before.channels}")

"""The layers that have weights."""

from collections.abc import Sequence
from typing import Any, Self

from yolo3.models.darknet.section import Section
from yolo3.models.layers.layer import Activation, Count, Layer, Positive, Shape, slide, take_activation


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

    def kernel_shape(self, inputs: int) -> tuple[int, int, int, int]:
        return self.filters, inputs // self.groups, self.size, self.size

    def weight_shapes(self, inputs: int) -> list[tuple[int, ...]]:
        """The bias, then a batch norm's gamma, mean and variance, then the kernel."""
        vector = (self.filters,)
        norm = [vector, vector, vector] if self.batch_normalize else []
        return [vector, *norm, self.kernel_shape(inputs)]

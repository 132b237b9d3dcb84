"""What every layer type has."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, get_args

from msgspec import Meta, Struct, structs

from yolo3.models.darknet.section import Section

Activation = Literal["leaky", "linear", "relu", "relu6", "logistic", "mish", "swish"]
Positive = Annotated[int, Meta(ge=1, le=2**31)]
Count = Annotated[int, Meta(ge=0, le=2**31)]
LEAKY_SLOPE = 0.1


class Shape(NamedTuple):
    channels: int
    height: int
    width: int
    stride: float = 1  # input pixels to a cell, or 0 where each value stands for the whole image

    @property
    def size(self) -> int:
        return self.channels * self.height * self.width

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"


class Layer(Struct, frozen=True, tag=str.lower):
    """A subclass is read from the cfg section of its own name, in lower case."""

    is_abstract: ClassVar[bool] = False  # it only serves as a base; not inherited
    needs_fixed_size: ClassVar[bool] = False  # a graph with this layer is built for one input size
    training_keys: ClassVar[tuple[str, ...]] = ()  # they only steer Darknet's training
    neutral_values: ClassVar[Mapping[str, str]] = {}  # keys that we lack, with the value at which each does nothing

    @classmethod
    def kind(cls) -> str:
        return cls.__name__.lower()

    @classmethod
    def from_cfg(cls, section: Section) -> Layer:
        raise NotImplementedError

    def cfg_keys(self, index: int) -> dict[str, Any]:
        """None marks a key that is at Darknet's default. `index` is the layer's number."""
        return structs.asdict(self)

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        """From the previous layer's shape and every earlier one. Raises ValueError if the layer does not fit."""
        return before

    @property
    def earlier_inputs(self) -> tuple[int, ...]:
        """The numbers of the layers that its cfg section names."""
        return ()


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


def slide(before: Shape, size: int, stride: int, padding: int) -> Shape:
    height, width = ((side + padding - size) // stride + 1 for side in (before.height, before.width))
    if min(height, width) < 1:
        raise ValueError(f"size={size} is larger than its {before.width}x{before.height} input")
    return Shape(before.channels, height, width, before.stride * stride)


def take_activation(section: Section, default: Activation) -> Any:
    return section.choice("activation", get_args(Activation), default)

"""`Network`: typed layers, NumPy weights, and what is needed to use them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.network.hashing import file_sha256
from yolo3.network.layers import Convolutional, Layer, LayerError, Shape, Yolo, convolutions, trace_shapes

Resize = Literal["letterbox", "stretch"]
Floats = NDArray[np.float32]
DARKNET_EPSILON = 1e-5


class BatchNorm(NamedTuple):
    gamma: Floats
    mean: Floats
    variance: Floats


class ConvWeights(NamedTuple):
    kernel: Floats  # (filters, channels / groups, height, width)
    bias: Floats  # beta, where there is a batch norm
    norm: BatchNorm | None

    def folded(self, epsilon: float) -> tuple[Floats, Floats]:
        """The kernel and bias of one plain convolution that computes the same."""
        if self.norm is None:
            return self.kernel, self.bias
        scale = self.norm.gamma / np.sqrt(self.norm.variance + np.float32(epsilon))
        return self.kernel * scale[:, None, None, None], self.bias - self.norm.mean * scale


@dataclass
class StoredWeights:
    """Weights that stay in their file and are read one convolution at a time, so a cached engine never loads them."""

    path: Path
    read: Callable[[], Iterator[ConvWeights]]

    def __iter__(self) -> Iterator[ConvWeights]:
        return self.read()

    def sha256(self) -> str:
        return file_sha256(self.path)


@dataclass(frozen=True)
class Network:
    layers: tuple[Layer, ...]
    size: tuple[int, int] = (416, 416)  # height, width
    resize: Resize = "letterbox"
    channels: int = 3
    epsilon: float = DARKNET_EPSILON
    class_names: tuple[str, ...] = ()
    official: str = ""  # the name of the published weights, if it has those
    weights: Iterable[ConvWeights] = field(default=(), compare=False, repr=False)
    name: str = field(default="", compare=False)

    @cached_property
    def shapes(self) -> list[Shape]:
        return trace_shapes(self.layers, Shape(self.channels, *self.size))

    @property
    def convolutions(self) -> list[tuple[Convolutional, int]]:
        return list(convolutions(self.layers, self.shapes, Shape(self.channels, *self.size)))

    @cached_property
    def heads(self) -> list[Yolo]:
        return [layer for layer in self.layers if isinstance(layer, Yolo)]

    @property
    def head_shapes(self) -> list[Shape]:
        return [shape for layer, shape in zip(self.layers, self.shapes, strict=True) if isinstance(layer, Yolo)]

    @property
    def class_count(self) -> int:
        return self.heads[0].classes

    @cached_property
    def stride(self) -> int:
        return int(max(shape.stride for shape in self.shapes))

    @cached_property
    def takes_any_size(self) -> bool:
        """Whether every grid is an exact fraction of the input, so that any multiple of the stride will do."""
        return all((shape.height * shape.stride, shape.width * shape.stride) == self.size for shape in self.shapes)

    def with_size(self, size: tuple[int, int]) -> "Network":
        height, width = size
        if min(size) < 1 or height % self.stride or width % self.stride:
            raise Yolo3Error(f"the input size is {width}x{height}, but must be a multiple of {self.stride}, like 416")
        resized = replace(self, size=size)
        try:
            resized.shapes  # noqa: B018 (tracing is the check)
        except LayerError as error:
            raise Yolo3Error(f"at size {width}x{height}, layer {error.index} {error}") from error
        return resized

    def with_heads(self, heads: Sequence[Yolo]) -> "Network":
        remaining = iter(heads)
        return replace(self, layers=tuple(next(remaining) if isinstance(old, Yolo) else old for old in self.layers))

    def with_anchors(self, anchors: Sequence[tuple[float, float]]) -> "Network":
        return self.with_heads([msgspec.structs.replace(head, anchors=tuple(anchors)) for head in self.heads])

    def with_masks(self, masks: Sequence[tuple[int, ...]]) -> "Network":
        pairs = zip(self.heads, masks, strict=True)
        return self.with_heads([msgspec.structs.replace(head, mask=mask) for head, mask in pairs])

"""A layer's weights, as Darknet lays them out, and the ways in which a network holds them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.models.hashing import file_sha256

Floats = NDArray[np.float32]


class BatchNorm(NamedTuple):
    gamma: Floats
    mean: Floats
    variance: Floats


class LayerWeights(NamedTuple):
    kernel: Floats  # its layer's `weight_shapes` give the axes
    bias: Floats  # beta, where there is a batch norm
    norm: BatchNorm | None

    @classmethod
    def by_name(cls, kernel: Floats, bias: Floats, **norm: Floats) -> LayerWeights:
        return cls(kernel, bias, BatchNorm(**norm) if norm else None)

    def named(self) -> dict[str, Floats]:
        return {"kernel": self.kernel, "bias": self.bias, **(self.norm._asdict() if self.norm else {})}

    def is_finite(self) -> bool:
        return all(np.isfinite(values).all() for values in self.named().values())

    def checked(self, path: Path | str) -> LayerWeights:
        if not self.is_finite():
            raise Yolo3Error(f"{path}: holds NaN or infinite weights; its training diverged, so use an earlier one")
        return self

    def folded(self, epsilon: float) -> tuple[Floats, Floats]:
        """The kernel and bias of one plain layer that computes the same."""
        if self.norm is None:
            return self.kernel, self.bias
        scale: Any = self.norm.gamma / np.sqrt(self.norm.variance + np.float32(epsilon))
        return self.kernel * scale.reshape(-1, *[1] * (self.kernel.ndim - 1)), self.bias - self.norm.mean * scale


@dataclass
class StoredWeights:
    """Weights that stay in their file and are read one layer at a time, so a cached engine never loads them."""

    path: Path
    read: Callable[[], Iterator[LayerWeights]] | None  # None for a finished graph

    def __iter__(self) -> Iterator[LayerWeights]:
        if self.read is None:
            raise Yolo3Error(
                f"{self.path}: an exported graph only runs, and not in Keras; use the model that it was made from"
            )
        return self.read()

    def sha256(self) -> str:
        return file_sha256(self.path)


@dataclass
class FoldedWeights:
    weights: Iterable[LayerWeights]
    epsilon: float

    def __iter__(self) -> Iterator[LayerWeights]:
        return (LayerWeights(*each.folded(self.epsilon), None) for each in self.weights)

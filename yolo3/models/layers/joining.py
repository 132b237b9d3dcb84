"""The layers that read earlier layers. `source` and `sources` are absolute layer numbers."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta

from yolo3.models.darknet.section import Section, comma_separated
from yolo3.models.layers.layer import Activation, Count, Layer, Positive, Shape, take_activation


class Merge(Layer, frozen=True):
    """Combines the previous layer with an earlier one, value by value."""

    source: int
    activation: Activation = "linear"

    is_abstract = True

    @classmethod
    def from_cfg(cls, section: Section) -> Self:
        return cls(section.take("from", section.layer_number), take_activation(section, "linear"))

    def cfg_keys(self, index: int) -> dict[str, Any]:
        return {"from": self.source - index, "activation": self.activation}

    @property
    def earlier_inputs(self) -> tuple[int, ...]:
        return (self.source,)


class Shortcut(Merge, frozen=True):
    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        _require_same_grid([before, *_pick([self.source], earlier)])
        return before


class ScaleChannels(Merge, frozen=True):
    """Squeeze and excitation: the previous layer gives one factor for each channel of the source."""

    neutral_values: ClassVar = {"scale_wh": "0"}

    @classmethod
    def kind(cls) -> str:
        return "scale_channels"

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        (scaled,) = _pick([self.source], earlier)
        if before[:3] != (scaled.channels, 1, 1):
            raise ValueError(f"needs 1x1x{scaled.channels} factors from the layer before, which gives {before}")
        return scaled


class Sam(Merge, frozen=True):
    """Spatial attention: the previous layer gives one factor for each value of the source."""

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        (scaled,) = _pick([self.source], earlier)
        if before[:3] != scaled[:3]:
            raise ValueError(f"needs {scaled} factors from the layer before, which gives {before}")
        return scaled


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

    @property
    def earlier_inputs(self) -> tuple[int, ...]:
        return self.sources

    def output_shape(self, before: Shape, earlier: Sequence[Shape]) -> Shape:
        parts = _pick(self.sources, earlier)
        _require_same_grid(parts)
        if self.group_id >= self.groups or any(part.channels % self.groups for part in parts):
            raise ValueError(f"groups={self.groups} must divide each input's channels and exceed group_id")
        return parts[0]._replace(channels=sum(part.channels for part in parts) // self.groups)


def _pick(sources: Sequence[int], earlier: Sequence[Shape]) -> list[Shape]:
    for source in sources:
        if not 0 <= source < len(earlier):
            raise ValueError(f"refers to layer {source}, which is not an earlier layer")
    return [earlier[source] for source in sources]


def _require_same_grid(parts: Sequence[Shape]) -> None:
    grids = sorted({f"{part.width}x{part.height}" for part in parts})
    if len(grids) > 1:
        raise ValueError(f"joins grids of {' and '.join(grids)}; is the input size a multiple of 32?")

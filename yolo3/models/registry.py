"""Every type of layer and head, for the readers of cfgs and of metadata."""

from collections.abc import Iterator

from yolo3.models.heads import detection, gaussian, region, yolo  # noqa: F401 (a type is registered by being defined)
from yolo3.models.layers import joining, spatial, weighted  # noqa: F401
from yolo3.models.layers.layer import Layer


def _descendants(base: type[Layer]) -> Iterator[type[Layer]]:
    for each in base.__subclasses__():
        yield each
        yield from _descendants(each)


LAYER_TYPES = [each for each in _descendants(Layer) if not vars(each).get("is_abstract")]
# Where a type shares its section with a subclass, the base reads it.
SECTION_TYPES = {each.kind().lower(): each for each in reversed(LAYER_TYPES)}

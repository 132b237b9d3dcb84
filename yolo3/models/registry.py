"""Every type of layer and head, for the readers of cfgs and of metadata."""

from collections.abc import Iterator

from yolo3.models import heads  # noqa: F401 (a type is registered by being defined)
from yolo3.models.layers import joining, spatial, weighted  # noqa: F401
from yolo3.models.layers.layer import Layer


def _descendants(base: type[Layer]) -> Iterator[type[Layer]]:
    for each in base.__subclasses__():
        yield each
        yield from _descendants(each)


LAYER_TYPES = list(_descendants(Layer))
SECTION_TYPES = {each.kind().lower(): each for each in LAYER_TYPES if "from_cfg" in vars(each)}

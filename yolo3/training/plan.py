"""What the user may set about a training run, and the schedule that follows from it."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.models.heads.head import BoxLoss

_MIN_EPOCHS, _MAX_EPOCHS = 20, 200
_MIN_SAMPLES = 3600  # a small data set gets more epochs, so that it is shown at least this many images
_FROM_NOTHING = 5  # times as many epochs
_FROZEN_SHARE, _MOSAIC_SHARE = 0.15, 0.8  # of the epochs


def require_box_loss(name: str) -> None:
    if name not in get_args(BoxLoss):
        raise Yolo3Error(f"`box_loss` is {name!r}, but must be 'ciou' or 'paper'")


def plain_numbers(plan: object) -> None:
    """In place of NumPy's, since a plan is stored as JSON."""
    vars(plan).update({name: value.item() for name, value in vars(plan).items() if isinstance(value, np.generic)})


def require_positive(plan: object, *names: str) -> None:
    for name in names:
        if (value := getattr(plan, name)) is not None and not value > 0:
            raise Yolo3Error(f"`{name}` is {value}, but must be above 0")


class Stage(NamedTuple):
    epochs: range
    frozen: bool
    final_rate: float  # the learning rate at its end, as a share of the peak


@dataclass(frozen=True)
class Plan:
    epochs: int | None = None
    batch_size: int = 8  # on each device
    learning_rate: float = 2e-3  # the peak, for new layers
    frozen_epochs: int | None = None
    freeze: int = 0  # loaded layers before this one are never trained
    box_loss: BoxLoss = "ciou"
    flip: bool = True
    mosaic: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        plain_numbers(self)
        require_positive(self, "epochs", "batch_size", "learning_rate")
        if min(self.frozen_epochs or 0, self.seed) < 0:
            raise Yolo3Error("`frozen_epochs` and `seed` cannot be negative")
        require_box_loss(self.box_loss)

    def stages(self, images: int, loaded: bool) -> list[Stage]:
        """First only the new layers learn, so that their random start does not disturb the loaded ones. Then all do."""
        default = min(max(_MIN_EPOCHS, _MIN_SAMPLES // images), _MAX_EPOCHS) * (1 if loaded else _FROM_NOTHING)
        epochs = self.epochs or default
        frozen = round(_FROZEN_SHARE * epochs) if self.frozen_epochs is None else min(self.frozen_epochs, epochs)
        if not loaded:
            frozen = 0
        stages = Stage(range(frozen), True, final_rate=0.3), Stage(range(frozen, epochs), False, final_rate=0.02)
        return [stage for stage in stages if stage.epochs]

    def mosaic_until(self, epochs: int) -> int:
        """The last epochs see whole images, as detection will."""
        return round(_MOSAIC_SHARE * epochs) if self.mosaic else 0

"""What the user may set about a pruning run, and the size of each cut that follows from it."""

from dataclasses import dataclass
from math import isfinite

from yolo3.errors import Yolo3Error
from yolo3.training.plan import plain_numbers, require_positive

DEFAULT_MAX_LOSS = 1.5
_FEWEST_STEPS, _MOST_STEPS = 100, 1000
_CUTS = (0.35, 0.18)  # of the time that can still be saved: at first, and after a round was undone
_LEAST_GAIN = 0.04  # a smaller one could not be told from the noise of the timing
_MARGIN = 0.97


@dataclass(frozen=True)
class PruningPlan:
    speedup: float | None = None
    max_loss: float | None = None  # in points of mAP
    steps: int | None = None
    batch_size: int = 8
    learning_rate: float = 2e-3
    flip: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        plain_numbers(self)
        require_positive(self, "steps", "batch_size", "learning_rate")
        if self.speedup is not None and not (self.speedup > 1 and isfinite(self.speedup)):
            raise Yolo3Error(f"`speedup` is {self.speedup:g}, but must be a number above 1")
        if not 0 <= (self.max_loss or 0) <= 100:
            raise Yolo3Error(f"`max_loss` is {self.max_loss:g}, but must be from 0 to 100 points of mAP")
        if self.seed < 0:
            raise Yolo3Error("`seed` cannot be negative")

    def steps_in_a_round(self, images: int) -> int:
        return self.steps or min(max(_FEWEST_STEPS, images // self.batch_size), _MOST_STEPS)

    def allows(self, original_map: float, pruned_map: float) -> bool:
        if self.max_loss is None and self.speedup:
            return True
        return 100 * (original_map - pruned_map) <= (DEFAULT_MAX_LOSS if self.max_loss is None else self.max_loss)

    def next_share(self, least: float, speedup: float, undone: int) -> float | None:
        """How much of the present time the next cut should leave, or None if the search is over.

        `least` is the share that would be left at the narrowest widths.
        """
        if undone >= len(_CUTS) or least >= 1 or (self.speedup and speedup >= self.speedup):
            return None
        gain = _CUTS[undone] * (1 - least)
        if self.speedup:
            return max(1 - max(gain, _LEAST_GAIN), _MARGIN * speedup / self.speedup)
        return 1 - gain if gain >= _LEAST_GAIN else None

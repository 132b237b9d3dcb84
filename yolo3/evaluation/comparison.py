"""Is one set of detections better than another? A paired bootstrap over the images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from yolo3.datasets.results import DetectionsLike
from yolo3.errors import Yolo3Error, listed
from yolo3.evaluation.resampled_totals import Weights
from yolo3.evaluation.resampling import resampled_ap
from yolo3.evaluation.result import Evaluation, rows_to_columns
from yolo3.evaluation.scoring import LabelsLike, score_detections
from yolo3.io.forks import forked_map
from yolo3.structures.boxes import Doubles

_MIN_OBJECTS = 5  # the resamples of fewer all look alike
# With many objects the resamples form a bell curve. The spread of 200 then gives its tails as well as 1,000 would.
_RESAMPLES, _FEW_RESAMPLES = 1000, 200
_MANY_OBJECTS, _BELL_SHAPED_OBJECTS = 100_000, 1000


class Difference(NamedTuple):
    a: float
    b: float
    low: float  # of the 95% interval of b - a
    high: float
    objects: int
    side: str = "B"  # the letter of the one that is compared with A

    @property
    def verdict(self) -> str:
        if self.objects < _MIN_OBJECTS:
            return "too few objects"
        return f"{self.side} is better" if self.low > 0 else "A is better" if self.high < 0 else "within noise"

    def as_dict(self) -> dict[str, Any]:
        figures = {name: value for name, value in self._asdict().items() if name != "side"}
        return figures | {"difference": self.b - self.a, "verdict": self.verdict}


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes:
        map: Over all classes: the mAP as `a` and `b`, the 95% interval of B - A as `low` and `high`, and a `verdict`.
        classes: The same for each class's AP, by name.
        a, b: Each side's `Evaluation`.
        resamples: How many were drawn.
        more: A `Comparison` with A for each run after the second.
    """

    map: Difference
    classes: dict[str, Difference]
    a: Evaluation
    b: Evaluation
    seed: int
    resamples: int
    more: tuple[Comparison, ...] = ()

    @property
    def pairs(self) -> list[Comparison]:
        """This one, and `more`."""
        return [self, *self.more]

    @property
    def warnings(self) -> list[str]:
        """Those of every side."""
        sides = {"A": self.a} | {pair.map.side: pair.b for pair in self.pairs}
        return [f"{side}: {each}" for side, result in sides.items() for each in result.warnings]

    def as_dict(self) -> dict[str, Any]:
        """The content of the JSON file."""
        header = {"format": "yolo3 comparison", "version": 1, "protocol": self.a.protocol, "seed": self.seed}
        more = {"more": [each._figures() for each in self.more]} if self.more else {}
        return header | self._figures() | more

    def _figures(self) -> dict[str, Any]:
        return {"map": self.map.as_dict(), "classes": {name: each.as_dict() for name, each in self.classes.items()}}

    def to_columns(self) -> dict[str, list[Any]]:
        """A row for each of `classes`, as `pandas.DataFrame` takes it."""
        return rows_to_columns([{"class": name, **each.as_dict()} for name, each in self.classes.items()])

    def __repr__(self) -> str:
        others = "; ".join(f"{pair.map.b:.2%}, {pair.map.verdict}" for pair in self.pairs)
        return f"<Comparison: mAP {self.map.a:.2%} and {others}>"


def evaluate_all(ground_truth: LabelsLike | None, runs: Sequence[DetectionsLike], **keywords: Any) -> list[Evaluation]:
    """All against A's labels, without the images that any model was trained on if enough are left."""
    if len(runs) > len(ascii_uppercase):
        raise Yolo3Error(f"got {len(runs)} runs, but at most {len(ascii_uppercase)} can be compared at once")
    include_training = keywords.pop("include_training", False)
    first = score_detections(ground_truth, runs[0], include_training=True, **keywords)
    keywords.pop("split", None)  # A's labels are that split already
    sides = [first, *(score_detections(first.labels, run, include_training=True, **keywords) for run in runs[1:])]
    seen = {name for side in sides if side.training_images for name in side.training_images.scored}
    if include_training or not seen:
        return sides
    if first.image_count - len(seen) == 1:
        sides[1].warnings.append("Only one image is held out, too few to compare on, so the training images count too.")
        return sides
    return [score_detections(first.labels, run, also_trained_on=seen, **keywords) for run in runs]


def bootstrap(a: Evaluation, *others: Evaluation, resamples: int | None = None, seed: int = 0) -> Comparison:
    """Each of `others` against `a`, on the same draws."""
    for side, b in zip(ascii_uppercase[1:], others, strict=False):
        if list(a.matches.truth.images) != list(b.matches.truth.images):
            counts = f"{a.image_count} and {b.image_count}"
            raise Yolo3Error(f"A and {side} cover different images ({counts}); give `split` for both")
        if lone := sorted(a.classes.keys() ^ b.classes.keys()):
            raise Yolo3Error(f"only one of A and {side} was run for {listed(lone)}; leave those out with `ignore`")
        if a.measure != b.measure:
            raise Yolo3Error(f"A and {side} were scored differently: {a.measure} and {b.measure}")
    total = int(a.matches.objects.sum())
    is_abridged = resamples is None and total >= _MANY_OBJECTS
    if resamples is None:
        resamples = _FEW_RESAMPLES if is_abridged else _RESAMPLES
    if resamples < 100 or seed < 0:
        raise Yolo3Error("an interval needs at least 100 resamples, and a seed of 0 or more")
    if a.image_count < 2:
        raise Yolo3Error("one image cannot tell a difference from noise; compare on more")
    base, *resampled = _resampled_aps([a, *others], _draw_weights(a.image_count, resamples, seed))

    def interval(draws: Doubles, objects: int) -> tuple[float, float, int]:
        draws = draws[~np.isnan(draws)]
        if is_abridged and objects >= _BELL_SHAPED_OBJECTS:
            low, high = (draws.mean() + 1.96 * draws.std(ddof=1) * np.array([-1, 1])).tolist()
        else:
            low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        return low, high, objects

    pairs = []
    for side, b, aps in zip(ascii_uppercase[1:], others, resampled, strict=False):
        changes = aps - base
        classes = {
            name: Difference(each.ap, b.classes[name].ap, *interval(draws, each.objects), side)
            for (name, each), draws in zip(a.classes.items(), changes, strict=True)
        }
        mean_changes = np.nanmean(changes[:, ~np.isnan(changes).all(axis=0)], axis=0)
        overall = Difference(a.map, b.map, *interval(mean_changes, total), side)
        pairs.append(Comparison(overall, classes, a, b, int(seed), int(resamples)))
    return replace(pairs[0], more=tuple(pairs[1:]))


def _draw_weights(images: int, resamples: int, seed: int) -> Weights:
    random = np.random.default_rng(seed)
    counts = np.empty((resamples, images), np.uint8)
    for row in counts:
        row[:] = np.bincount(random.integers(images, size=images), minlength=images)
    return Weights(counts.T)


def _resampled_aps(sides: Sequence[Evaluation], weights: Weights) -> list[Doubles]:
    """For each side: (classes, resamples)."""
    curves = sides[0].curves
    largest_first = sorted(curves, key=lambda class_id: -curves[class_id].objects)
    jobs = [(side, class_id) for class_id in largest_first for side in sides]
    aps = dict(zip(jobs, forked_map(lambda job: resampled_ap(job[0].matches, job[1], weights), jobs), strict=True))
    return [np.array([aps[side, class_id] for class_id in curves]) for side in sides]

"""Is one set of detections better than another? A paired bootstrap over the images."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo3.errors import Yolo3Error
from yolo3.evaluation.curves import SAMPLED_RECALLS
from yolo3.evaluation.matching import AREA_SHIFTS, COCO_IOUS, WORKING_BIT, MatchTable
from yolo3.evaluation.result import Evaluation, rows_to_columns
from yolo3.evaluation.scoring import DetectionsLike, LabelsLike, score_detections
from yolo3.structures.boxes import Doubles, Indices

_MIN_OBJECTS = 5  # the resamples of fewer all look alike
_VALUES_AT_ONCE = 1 << 22


class Difference(NamedTuple):
    a: float
    b: float
    low: float  # of the 95% interval of b - a
    high: float
    objects: int

    @property
    def verdict(self) -> str:
        if self.objects < _MIN_OBJECTS:
            return "too few objects"
        return "B is better" if self.low > 0 else "A is better" if self.high < 0 else "within noise"

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"difference": self.b - self.a, "verdict": self.verdict}


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `compare`.

    Attributes:
        map: Over all classes: the mAP as `a` and `b`, the 95% interval of B - A as `low` and `high`, and a `verdict`.
        classes: The same for each class's AP, by name.
        a, b: Each side's `Evaluation`.
    """

    map: Difference
    classes: dict[str, Difference]
    a: Evaluation
    b: Evaluation
    seed: int

    @property
    def warnings(self) -> list[str]:
        """Those of both sides."""
        return [f"{side}: {each}" for side, result in (("A", self.a), ("B", self.b)) for each in result.warnings]

    def as_dict(self) -> dict[str, Any]:
        """The content of the JSON file."""
        header = {"format": "yolo3 comparison", "version": 1, "protocol": self.a.protocol, "seed": self.seed}
        classes = {name: each.as_dict() for name, each in self.classes.items()}
        return header | {"map": self.map.as_dict(), "classes": classes}

    def to_columns(self) -> dict[str, list[Any]]:
        """A row for each of `classes`, as `pandas.DataFrame` takes it."""
        return rows_to_columns([{"class": name, **each.as_dict()} for name, each in self.classes.items()])

    def __repr__(self) -> str:
        return f"<Comparison: mAP {self.map.a:.2%} and {self.map.b:.2%}, {self.map.verdict}>"


def evaluate_both(
    ground_truth: LabelsLike | None, a: DetectionsLike, b: DetectionsLike, **keywords: Any
) -> tuple[Evaluation, Evaluation]:
    """Both sides against A's labels, without the images that either model was trained on if enough are left."""
    include_training = keywords.pop("include_training", False)
    first = score_detections(ground_truth, a, include_training=True, **keywords)
    keywords.pop("split", None)  # A's labels are that split already
    second = score_detections(first.labels, b, include_training=True, **keywords)
    seen = {name for side in (first, second) if side.training_images for name in side.training_images.scored}
    if include_training or not seen:
        return first, second
    if first.image_count - len(seen) == 1:
        second.warnings.append("Only one image is held out, too few to compare on, so the training images count too.")
        return first, second
    keywords["also_trained_on"] = seen
    return score_detections(first.labels, a, **keywords), score_detections(first.labels, b, **keywords)


def bootstrap(a: Evaluation, b: Evaluation, resamples: int = 1000, seed: int = 0) -> Comparison:
    if list(a.matches.truth.images) != list(b.matches.truth.images) or list(a.classes) != list(b.classes):
        raise Yolo3Error(
            f"the two sides cover different images ({a.image_count} and {b.image_count}); give `split` for both"
        )
    if a.measure != b.measure:
        raise Yolo3Error(f"the two sides were scored differently: {a.measure} and {b.measure}")
    if resamples < 100 or seed < 0:
        raise Yolo3Error("an interval needs at least 100 resamples, and a seed of 0 or more")
    if a.image_count < 2:
        raise Yolo3Error("one image cannot tell a difference from noise; compare on more")
    random, count = np.random.default_rng(seed), a.image_count
    weights = np.empty((count, resamples), np.uint8)
    for resample in range(resamples):
        weights[:, resample] = np.bincount(random.integers(count, size=count), minlength=count)
    changes = np.array([resampled_ap(b.matches, i, weights) - resampled_ap(a.matches, i, weights) for i in a.curves])

    def difference(ap_a: float, ap_b: float, draws: Doubles, objects: int) -> Difference:
        low, high = np.quantile(draws[~np.isnan(draws)], [0.025, 0.975]).tolist()
        return Difference(ap_a, ap_b, low, high, objects)

    by_class = zip(a.classes, changes, strict=True)
    classes = {
        name: difference(a.classes[name].ap, b.classes[name].ap, draws, a.classes[name].objects)
        for name, draws in by_class
    }
    overall = np.nanmean(changes[:, ~np.isnan(changes).all(axis=0)], axis=0)
    return Comparison(difference(a.map, b.map, overall, int(a.matches.objects.sum())), classes, a, b, int(seed))


def resampled_ap(table: MatchTable, class_id: int, weights: NDArray[np.uint8]) -> Doubles:
    """The class's AP in each resample, or NaN where that has none of its objects.

    `weights` is (images, resamples): how often each image was drawn. No detection is matched again.
    """
    object_images = table.truth.image_ids[table.counted & (table.truth.class_ids == class_id)]
    objects = weights[object_images].sum(axis=0, dtype=np.float64)
    is_coco = table.protocol == "coco"
    iou_bits = [1 << (AREA_SHIFTS[0] + iou) for iou in range(len(COCO_IOUS))] if is_coco else [WORKING_BIT]
    total = np.zeros(len(objects))

    # The class's contenders, and their positions among its detections. Detections after the last one cannot change AP.
    ranks = table.ranks_of(class_id)
    own = slice(*np.searchsorted(table.contenders, [ranks.start, ranks.stop]))
    positions, tp_bits = table.contenders[own] - ranks.start, table.true_bits[own]
    ignored_bits = table.matched_bits[own] & ~tp_bits
    if len(positions):
        images = table.detections.image_ids[table.order[ranks][: positions[-1] + 1]]
        is_counted = table.within_area(0)[ranks][: len(images)] if is_coco else np.ones(len(images), bool)
        step = max(1, _VALUES_AT_ONCE // len(images))
        for start in range(0, len(objects), step):
            resamples = slice(start, start + step)
            drawn = weights[:, resamples][images]  # (detections, resamples)
            drawn[~is_counted] = 0
            contenders, up_to_contender = drawn[positions], _totals_up_to(drawn, positions)
            for bit in iou_bits:
                tp, ignored = np.flatnonzero(tp_bits & bit), np.flatnonzero(ignored_bits & bit)
                ignored_so_far = np.cumsum(np.pad(contenders[ignored], ((1, 0), (0, 0))), axis=0, dtype=np.int32)
                detections = up_to_contender[tp] - ignored_so_far[np.searchsorted(ignored, tp)]
                total[resamples] += _area(contenders[tp], detections, np.maximum(objects[resamples], 1), table.protocol)
    return np.where(objects > 0, total / len(iou_bits), np.nan)


def _totals_up_to(weights: NDArray[np.uint8], positions: Indices) -> NDArray[np.int32]:
    """The running sum at just these rows, of which the last is the last row. That is cheaper than all of it."""
    starts = np.concatenate([[0], positions[:-1] + 1])
    return np.add.reduceat(weights, starts, dtype=np.int32).cumsum(axis=0, dtype=np.int32)


def _area(tp: NDArray[np.uint8], detections: NDArray[np.int32], objects: Doubles, protocol: str) -> Doubles:
    """AP from each TP's weight, and the weight of all the detections up to it."""
    tp_so_far = tp.cumsum(axis=0, dtype=np.int32)
    precisions = tp_so_far / np.maximum(detections, 1)
    envelope = np.maximum.accumulate(precisions[::-1], axis=0)[::-1]
    if protocol == "voc":
        return (envelope * tp).sum(axis=0) / objects
    levels = SAMPLED_RECALLS[protocol]
    levels_reached = np.diff(np.searchsorted(levels, tp_so_far / objects, side="right"), axis=0, prepend=0)
    return (envelope * levels_reached).sum(axis=0) / len(levels)

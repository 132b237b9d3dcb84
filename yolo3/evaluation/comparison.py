"""Is one set of detections better than another? A paired bootstrap over the images."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error
from yolo3.evaluation.resampled_totals import Weights
from yolo3.evaluation.resampling import resampled_ap
from yolo3.evaluation.result import Evaluation, rows_to_columns
from yolo3.evaluation.scoring import DetectionsLike, LabelsLike, score_detections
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
        resamples: How many were drawn.
    """

    map: Difference
    classes: dict[str, Difference]
    a: Evaluation
    b: Evaluation
    seed: int
    resamples: int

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


def bootstrap(a: Evaluation, b: Evaluation, resamples: int | None = None, seed: int = 0) -> Comparison:
    if list(a.matches.truth.images) != list(b.matches.truth.images) or list(a.classes) != list(b.classes):
        raise Yolo3Error(
            f"the two sides cover different images ({a.image_count} and {b.image_count}); give `split` for both"
        )
    if a.measure != b.measure:
        raise Yolo3Error(f"the two sides were scored differently: {a.measure} and {b.measure}")
    total = int(a.matches.objects.sum())
    is_abridged = resamples is None and total >= _MANY_OBJECTS
    if resamples is None:
        resamples = _FEW_RESAMPLES if is_abridged else _RESAMPLES
    if resamples < 100 or seed < 0:
        raise Yolo3Error("an interval needs at least 100 resamples, and a seed of 0 or more")
    if a.image_count < 2:
        raise Yolo3Error("one image cannot tell a difference from noise; compare on more")
    changes = _resampled_changes(a, b, _draw_weights(a.image_count, resamples, seed))

    def difference(ap_a: float, ap_b: float, draws: Doubles, objects: int) -> Difference:
        draws = draws[~np.isnan(draws)]
        if is_abridged and objects >= _BELL_SHAPED_OBJECTS:
            low, high = (draws.mean() + 1.96 * draws.std(ddof=1) * np.array([-1, 1])).tolist()
        else:
            low, high = np.quantile(draws, [0.025, 0.975]).tolist()
        return Difference(ap_a, ap_b, low, high, objects)

    by_class = zip(a.classes, changes, strict=True)
    classes = {
        name: difference(a.classes[name].ap, b.classes[name].ap, draws, a.classes[name].objects)
        for name, draws in by_class
    }
    overall = np.nanmean(changes[:, ~np.isnan(changes).all(axis=0)], axis=0)
    return Comparison(difference(a.map, b.map, overall, total), classes, a, b, int(seed), int(resamples))


def _draw_weights(images: int, resamples: int, seed: int) -> Weights:
    random = np.random.default_rng(seed)
    counts = np.empty((resamples, images), np.uint8)
    for row in counts:
        row[:] = np.bincount(random.integers(images, size=images), minlength=images)
    return Weights(counts.T)


def _resampled_changes(a: Evaluation, b: Evaluation, weights: Weights) -> Doubles:
    """(classes, resamples): B's AP minus A's."""
    largest_first = sorted(a.curves, key=lambda class_id: -a.curves[class_id].objects)
    jobs = [(side, class_id) for class_id in largest_first for side in (a, b)]
    aps = dict(zip(jobs, forked_map(lambda job: resampled_ap(job[0].matches, job[1], weights), jobs), strict=True))
    return np.array([aps[b, class_id] - aps[a, class_id] for class_id in a.curves])

"""Picks the confidence thresholds that meet a goal, and estimates how they will do on other images."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from yolo3.errors import Yolo3Error, counted, listed, require_fraction
from yolo3.evaluation.curves import NO_COUNTS, Counts, Curve, class_curves, pooled_curve
from yolo3.evaluation.result import Evaluation
from yolo3.io.thresholds_file import Thresholds
from yolo3.structures.boxes import Doubles, Flags
from yolo3.structures.detections import SCORE_DECIMALS

FOLDS = 5
MIN_OBJECTS = 10


@dataclass(frozen=True)
class Goal:
    kind: Literal["f-beta", "precision", "recall", "false-alarms"]
    value: float

    def __post_init__(self) -> None:
        if self.kind in ("precision", "recall"):
            require_fraction(f"the {self.kind}", self.value)
        elif not 0 <= self.value <= 1e6 or (self.kind == "f-beta" and not self.value):
            raise Yolo3Error(f"{self.kind} is {self.value:g}, but must be a positive number up to a million")

    def __str__(self) -> str:
        if self.kind == "false-alarms":
            return f"at most {self.value:g} FP an image"
        return f"best F{self.value:g}" if self.kind == "f-beta" else f"{self.kind} at least {self.value:g}"

    def is_met(self, counts: Counts, images: float) -> Flags:
        """Finding nothing meets no goal."""
        if self.kind == "false-alarms":
            return (counts.fp <= self.value * images + 1e-9) & (counts.tp > 0)
        return (self.kind == "f-beta" or getattr(counts, self.kind) >= self.value) & (counts.tp > 0)


PRESETS = {"balanced": Goal("f-beta", 1), "high-precision": Goal("f-beta", 0.5), "high-recall": Goal("f-beta", 2)}


class ClassPick(NamedTuple):
    threshold: float
    counts: Counts
    too_few_objects: bool  # so it has the threshold that was picked for all classes together
    goal_met: bool


@dataclass(frozen=True, repr=False)
class Picked:
    """The result of `thresholds`. `YOLO`, `detect` and `evaluate` take it in the place of a thresholds file.

    Attributes:
        thresholds: The values. It has `default`, `classes` and `save(path)`.
        classes: By name, each class's `threshold` and `counts`.
        counts: TP, FP and FN on the images that the thresholds were picked on.
        cross_validated: The counts to expect on other images, or None with fewer than five images.
        goal_met: Whether the goal is met over all classes.
        evaluation: The `Evaluation` that the thresholds were picked from.
        warnings: Those of the evaluation, and what the thresholds do not achieve.
    """

    thresholds: Thresholds
    classes: dict[str, ClassPick]
    counts: Counts
    cross_validated: Counts | None
    goal_met: bool
    evaluation: Evaluation
    warnings: list[str]

    def __repr__(self) -> str:
        values = "one for each class" if self.thresholds.classes else self.thresholds.default
        counts = f"precision {self.counts.precision:.1%}, recall {self.counts.recall:.1%}"
        return f"<Picked for {self.thresholds.goal}: {values}; {counts}>"


def can_pick(result: Evaluation) -> bool:
    return any(len(curve.scores) for curve in result.curves.values())


def pick_thresholds(
    result: Evaluation, goal: Goal, per_class: bool = False, min_objects: int = MIN_OBJECTS, seed: int = 0
) -> Picked:
    table, images = result.matches, result.image_count
    if not can_pick(result):
        raise Yolo3Error("there are no detections of the labelled classes to pick a threshold from")
    limit = min_objects if per_class else np.inf
    default, values = _pick_all(result.curves, images, goal, limit, len(table.objects))
    classes = {}
    for class_id, curve in result.curves.items():
        counts = curve.counts_at(values[class_id])
        met = bool(goal.is_met(counts, images * curve.objects / table.objects.sum()))
        pick = ClassPick(float(values[class_id]), counts, per_class and curve.objects < min_objects, met)
        classes[table.truth.class_names[class_id]] = pick
    total = sum((pick.counts for pick in classes.values()), NO_COUNTS)

    held_out = None
    if images >= FOLDS:
        held_out, folds = NO_COUNTS, np.random.default_rng(seed).permutation(images) % FOLDS
        for fold in range(FOLDS):
            rest = folds != fold
            _, picked = _pick_all(class_curves(table, rest), int(rest.sum()), goal, limit, len(table.objects))
            held_out = sum((curve.counts_at(picked[i]) for i, curve in class_curves(table, ~rest).items()), held_out)

    thresholds = Thresholds(
        goal=str(goal),
        default=default,
        classes={name: pick.threshold for name, pick in classes.items()} if per_class else {},
        expected={"tp": int(total.tp), "fp": int(total.fp), "fn": int(total.fn)},
        detector=result.run.detector if result.run else None,
        model_sha256=result.run.model_sha256 if result.run else "",
        weights_id=(result.run.weights_id or None) if result.run else None,
    )
    answer = Picked(thresholds, classes, total, held_out, bool(goal.is_met(total, images)), result, [*result.warnings])
    answer.warnings.extend(_warnings(answer, min_objects))
    return answer


def _warnings(picked: Picked, min_objects: int) -> Iterator[str]:
    if not picked.cross_validated:
        yield "There are too few images for a cross-validated estimate."
    if rare := [name for name, pick in picked.classes.items() if pick.too_few_objects]:
        yield f"Too few objects (under {min_objects}) for a threshold of their own: {listed(rare, 20)}."
    unmet = [name for name, pick in picked.classes.items() if not pick.goal_met and not pick.too_few_objects]
    if unmet and picked.thresholds.classes:
        yield f"The goal cannot be met for {listed(unmet, 20)}; each has the threshold that comes nearest."
    if not picked.goal_met:
        yield "The goal cannot be met over all classes; the file holds what comes nearest."

    table = picked.evaluation.matches
    is_uncounted = (table.objects[table.class_ids] == 0) & (table.scores >= picked.thresholds.default)
    if class_ids := table.class_ids[is_uncounted].tolist():
        names = listed(table.truth.class_names[class_id] for class_id in dict.fromkeys(class_ids))
        count = counted(len(class_ids), "detection")
        yield f"{count} of classes with no labelled object ({names}) pass too, uncounted."


def _pick_all(
    curves: dict[int, Curve], images: int, goal: Goal, min_objects: float, count: int
) -> tuple[float, Doubles]:
    """The threshold for all classes together, and each class's."""
    pooled = pooled_curve(curves.values())
    default = _pick(pooled, images, goal)
    values = np.full(count, default)
    for class_id, curve in curves.items():
        share = images * curve.objects / max(pooled.objects, 1)  # the classes share the allowed FP by their objects
        enough = curve.objects >= min_objects and len(curve.scores)
        over_budget = goal.kind == "false-alarms" and curve.counts_at(default).fp > goal.value * share
        if enough or (over_budget and np.isfinite(min_objects)):
            values[class_id] = _pick(curve, share, goal)
    return default, values


def _pick(curve: Curve, images: float, goal: Goal) -> float:
    """The best threshold that meets the goal, or else the one that comes nearest. Of equals, the highest."""
    above_all = round(float(curve.scores[0]) + 10.0**-SCORE_DECIMALS, 12) if len(curve.scores) else 1.0
    # Only a TP's score is worth stopping at. Counting at that score takes in whatever ties with it.
    candidates = np.r_[above_all, curve.scores[curve.tp_positions]]
    counts = curve.counts_at(candidates)
    met = goal.is_met(counts, images)
    if goal.kind == "f-beta":
        merit = counts.f_score(goal.value)
    elif goal.kind == "false-alarms":
        merit = np.where(met, counts.tp, 0)
    elif goal.kind == "precision":
        nearest = met if met.any() else counts.precision == counts.precision.max()
        merit = np.where(nearest, counts.tp, 0)
    else:
        merit = np.where(met, counts.precision, 0) if met.any() else counts.tp
    return float(candidates[np.argmax(merit)])

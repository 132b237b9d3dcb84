"""`thresholds`: the confidence thresholds that meet a goal."""

from typing import Any, Literal, Unpack

from yolo3.commands.inputs import ScoringOptions
from yolo3.datasets.results import DetectionsLike
from yolo3.errors import Yolo3Error, listed
from yolo3.evaluation.scoring import LabelsLike, score_detections
from yolo3.evaluation.thresholds import MIN_OBJECTS, PRESETS, Goal, Picked, can_pick, pick_thresholds
from yolo3.io.files import PathLike


def thresholds(
    ground_truth: LabelsLike | None = None,
    detections: DetectionsLike | None = None,
    *,
    preset: Literal["balanced", "high-precision", "high-recall"] | None = None,
    f_beta: float | None = None,
    precision: float | None = None,
    recall: float | None = None,
    false_alarms: float | None = None,
    per_class: bool = False,
    min_objects: int = MIN_OBJECTS,
    seed: int = 0,
    output: PathLike | None = None,
    force: bool = False,
    **options: Unpack[ScoringOptions],
) -> Picked:
    """Pick the confidence thresholds that meet one goal. Nothing is written unless `output` is given.

    Args:
        ground_truth, detections: As in `evaluate`.
        preset: "balanced" for the best F1 (the default), "high-precision" for F0.5, or "high-recall" for F2.
        f_beta: The best F-beta.
        precision: The most recall with at least this precision.
        recall: The most precision with at least this recall.
        false_alarms: The most recall with at most this many FP an image.
        per_class: A threshold for each class, not one for all.
        min_objects: How many objects a class needs to get its own threshold.
        seed: The random seed for the cross-validation.
        output: A file for `detect` and `YOLO`.
        force: Also replace a file that cannot be made again.
    """
    goal = _goal(preset, {"f-beta": f_beta, "precision": precision, "recall": recall, "false-alarms": false_alarms})
    result = score_detections(ground_truth, detections, **options)
    if not can_pick(result) and result.training_images and result.training_images.left_out:
        options["include_training"] = True
        result = score_detections(ground_truth, detections, **options)
        result.warnings.append("The held-out images have no detections to pick from, so the training images count too.")
    picked = pick_thresholds(result, goal, per_class, min_objects, seed)
    if output:
        picked.thresholds.save(output, force)
    return picked


def _goal(preset: str | None, values: dict[Any, float | None]) -> Goal:
    if preset not in (None, *PRESETS):
        raise Yolo3Error(f"`preset` is {preset!r}, but must be one of {listed(PRESETS)}")
    goals = [Goal(kind, value) for kind, value in values.items() if value is not None]
    if preset:
        goals.append(PRESETS[preset])
    if len(goals) > 1:
        raise Yolo3Error(f"give one goal, not {' and '.join(map(str, goals))}")
    return goals[0] if goals else PRESETS["balanced"]

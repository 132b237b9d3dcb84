"""Plants mistakes in labels, and counts those that yolo3 and cleanlab find: planted.py LABELS RUN [FIRST_SEED]"""

import json
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from cleanlab.object_detection import rank

from yolo3 import BoxTable, evaluate
from yolo3.evaluation.diagnostics.suspect_labels import MISTAKES
from yolo3.structures.boxes import centred_to_corners, corners_to_centred

SEEDS, OF_EACH_KIND = 10, 5


def plant(truth: BoxTable, seed: int) -> tuple[BoxTable, dict[int, str]]:
    """The labels, and the mistake in each image that got one. Any object may be hit, even one that no model sees."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(np.flatnonzero(~truth.ignored))
    one_an_image = shuffled[np.sort(np.unique(truth.image_ids[shuffled], return_index=True)[1])]
    removed, renamed, moved = chosen = one_an_image[: 3 * OF_EACH_KIND].reshape(3, -1)
    class_ids, boxes = truth.class_ids.copy(), truth.boxes.copy()
    for row in renamed:
        class_ids[row] = random.choice(np.setdiff1d(truth.class_ids, class_ids[row]))
    centred = corners_to_centred(boxes[moved])
    centred[:, :2] += (
        centred[:, 2:] * random.uniform(0.1, 0.3, (len(moved), 2)) * random.choice([-1, 1], (len(moved), 2))
    )
    centred[:, 2:] *= np.exp(random.uniform(-0.4, 0.4, (len(moved), 2)))
    boxes[moved] = centred_to_corners(centred)
    planted = replace(truth, class_ids=class_ids, boxes=boxes, box_areas=None)[
        np.setdiff1d(np.arange(len(truth)), removed)
    ]
    return planted, {
        image: name for name, rows in zip(MISTAKES, chosen, strict=True) for image in truth.image_ids[rows].tolist()
    }


def ours(truth: BoxTable, found: BoxTable) -> list[int]:
    names = evaluate(truth, found).to_columns("suspect_labels")["image"]
    return [truth.images.index(name) for name in dict.fromkeys(names)]


def cleanlabs(truth: BoxTable, found: BoxTable) -> dict[str, list[int]]:
    """Its ranking of images, and the one by each image's worst box, also with a threshold that suits small models."""
    used = np.unique(truth.class_ids)
    labels = [
        {"bboxes": truth.boxes[rows], "labels": np.searchsorted(used, truth.class_ids[rows])}
        for rows in truth.rows_by_image()
    ]
    scored, predictions = np.column_stack([found.boxes, found.scores]), []
    for rows in found.rows_by_image():
        predictions.append(np.empty(len(used), object))
        predictions[-1][:] = [scored[rows[found.class_ids[rows] == class_id]] for class_id in used]
    qualities = {"cleanlab": rank.get_label_quality_scores(labels, predictions, verbose=False)}
    given = {"labels": labels, "predictions": predictions}
    for threshold in (0.95, 0.5):
        kinds = zip(
            rank.compute_overlooked_box_scores(**given, high_probability_threshold=threshold),
            rank.compute_swap_box_scores(**given, high_probability_threshold=threshold),
            rank.compute_badloc_box_scores(**given),
            strict=True,
        )
        qualities[f"cleanlab, worst box at {threshold}"] = [np.nanmin(np.r_[1, *boxes]) for boxes in kinds]
    return {name: np.argsort(quality, kind="stable").tolist() for name, quality in qualities.items()}


def main(labels: str, run: str, first_seed: str = "0") -> None:
    table, hits = evaluate(labels, run).matches, {}
    for seed in range(int(first_seed), int(first_seed) + SEEDS):
        truth, mistakes = plant(table.truth, seed)
        for name, images in ({"yolo3": ours(truth, table.detections)} | cleanlabs(truth, table.detections)).items():
            hits.setdefault(name, Counter()).update(
                mistakes[each] for each in images[: len(mistakes)] if each in mistakes
            )
    print(json.dumps({name: [counts[each] / SEEDS for each in MISTAKES] for name, counts in hits.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])

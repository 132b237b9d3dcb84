"""Against live pycocotools, the devkit's rules as a plain loop, and published answers."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import DATA, iou, needs_data, random_scene

from yolo3 import evaluate
from yolo3.evaluation.coco_summary import precision_and_recall
from yolo3.evaluation.ranking import rank_order


def write_coco_scene(seed):
    """With tied scores and overlaps, crowds, empty classes and images, and areas on the limits."""
    random = np.random.default_rng(seed)
    images, objects, found = random.permutation(40)[:9].tolist(), [], []
    shift = [0, 0.1, 0.37][seed % 3]

    def box():
        return [
            *(random.integers(0, 4, 2) * 16 + shift).tolist(),
            *random.choice([16, 32, 32, 48, 96, 96, 128], 2).tolist(),
        ]

    for image in images[:-1]:
        for _ in range(random.integers(9)):
            bbox, own = box(), {"image_id": image, "category_id": int(random.choice([3, 5, 9]))}
            area = float(random.choice([bbox[2] * bbox[3], 32**2, 96**2, 500]))
            objects.append(
                {"id": len(objects) + 1, "bbox": bbox, "area": area, "iscrowd": int(random.random() < 0.15), **own}
            )
            found += [
                {"bbox": (bbox + random.integers(-1, 2, 4) * 8).tolist(), **own} for _ in range(random.integers(4))
            ]
    for _ in range(150):
        image = images[0] if seed % 2 else int(random.choice(images))
        found.append({"image_id": image, "category_id": int(random.choice([3] * 12 + [5, 7])), "bbox": box()})
    random.shuffle(found)
    categories = [{"id": id_, "name": f"class {id_}"} for id_ in (9, 3, 5, 7, 11)]
    Path("gt.json").write_text(
        json.dumps({"images": [{"id": i} for i in images], "annotations": objects, "categories": categories})
    )
    Path("dt.json").write_text(json.dumps([each | {"score": random.integers(1, 15) / 15} for each in found]))


@pytest.mark.parametrize("seed", range(40))
def test_whole_arrays_equal_pycocotools(seed, monkeypatch):
    if seed % 5 == 0:
        monkeypatch.setattr("yolo3.evaluation.threads._ROWS_WORTH_A_THREAD", 0)
    write_coco_scene(seed)
    truth = COCO("gt.json")
    theirs = COCOeval(truth, truth.loadRes("dt.json"), "bbox")
    for step in (theirs.evaluate, theirs.accumulate, theirs.summarize):
        step()
    result = evaluate("gt.json", "dt.json")
    np.testing.assert_allclose(result.coco, theirs.stats, rtol=0, atol=1e-12)
    assert result.map_at_iou == pytest.approx(theirs.stats[1], abs=1e-12)
    for column, cap in enumerate((1, 10, 100)):
        table = evaluate("gt.json", "dt.json", max_detections=cap).matches
        for area in range(4):
            precision, recall = precision_and_recall(table, area)
            expected = theirs.eval["precision"][..., area, column].transpose(0, 2, 1)
            np.testing.assert_allclose(precision, expected, rtol=0, atol=1e-12)
            np.testing.assert_allclose(recall, theirs.eval["recall"][..., area, column], rtol=0, atol=1e-12)


def plain_voc(truth, found, class_id, threshold):
    """All-point AP, 11-point AP, and the final TP and FP."""
    objects = [row for row in range(len(truth)) if truth.class_ids[row] == class_id]
    needed, taken, points, false = sum(not truth.difficult[row] for row in objects), set(), [], 0
    rows = [row for row in range(len(found)) if found.class_ids[row] == class_id]
    for row in sorted(rows, key=lambda row: (-found.scores[row], found.image_ids[row])):
        overlaps = {
            i: iou(truth.boxes[i], found.boxes[row]) for i in objects if truth.image_ids[i] == found.image_ids[row]
        }
        best = max(overlaps, key=overlaps.get, default=None)
        if best is not None and overlaps[best] >= threshold and truth.difficult[best]:
            continue
        if best is not None and overlaps[best] >= threshold and best not in taken:
            taken.add(best)
        else:
            false += 1
        points.append((Fraction(len(taken), int(needed)), len(taken) / (len(taken) + false)))

    def mean_at(recalls):
        return np.mean([max((p for r, p in points if r >= recall), default=0) for recall in recalls])

    every_recall = [Fraction(k + 1, int(needed)) for k in range(needed)]
    return mean_at(every_recall), mean_at([Fraction(k, 10) for k in range(11)]), len(taken), false


@pytest.mark.parametrize("seed", range(30))
def test_voc_equals_a_plain_loop(seed):
    truth, found = random_scene(seed)
    ious = {"a": 0.5, "b": [0.5, 0.25, 0.75][seed % 3], "c": 0.5}
    voc, voc07 = (evaluate(truth, found, protocol=each, class_iou=ious, score=0) for each in ("voc", "voc07"))
    for name, ours in voc.classes.items():
        expected = plain_voc(truth, found, "abc".index(name), ious[name])
        assert (ours.ap, voc07.classes[name].ap, ours.counts.tp, ours.counts.fp) == pytest.approx(expected, abs=1e-12)


def test_ranking_tells_apart_scores_one_bit_apart():
    random = np.random.default_rng(0)
    scores = random.choice([0.5, np.nextafter(0.5, 1), np.nextafter(0.5, 0), 1e-300, 0, -3, 90], 3000)
    classes, images = random.integers(900, size=3000), random.integers(9, size=3000)
    assert np.array_equal(rank_order(classes, scores, images), np.lexsort((images, -scores, classes)))


@needs_data
@pytest.mark.parametrize(("protocol", "cartucho", "padilla"), [("voc", 31.0477, 24.5687), ("voc07", 31.6965, 26.8398)])
def test_published_voc_answers(protocol, cartucho, padilla):
    folder = DATA / "scoring"
    first = evaluate(folder / "cartucho/ground-truth", folder / "cartucho/detection-results", protocol=protocol)
    second = evaluate(
        folder / "padilla/groundtruths", folder / "padilla/detections", protocol=protocol, iou=0.3, box_format="xywh"
    )
    assert (round(100 * first.map, 4), round(100 * second.map, 4)) == (cartucho, padilla)


@needs_data
def test_published_coco_answers():
    result = evaluate(DATA / "scoring/cocoapi/instances.json", DATA / "scoring/cocoapi/results.json")
    assert " ".join(f"{value:.6f}" for value in result.coco) == (
        "0.504581 0.696973 0.572982 0.585626 0.519400 0.501398 0.386813 0.593680 0.595353 0.639811 0.566421 0.564291"
    )
